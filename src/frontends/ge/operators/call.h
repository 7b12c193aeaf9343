#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "frontends/ge/descriptors.h"
#include "frontends/ge/prototypes.h"
#include "frontends/onnx/operators/term.h"
#include "ir/expansion.h"

namespace kiln::ascend {

using onnx::kToEnd;
using onnx::Span;
using onnx::Term;

/// One node of a built-in operator as its meaning sees it: inputs by port name, and attributes with
/// the prototype's defaults. Whatever is missing or of the wrong kind throws `Error`.
class Call {
 public:
  Call(Expansion& expansion, const Prototype& prototype);
  /// Refuses a linked input that the meaning did not ask for.
  void CheckAllInputsRead() const;

  Expansion& expansion() const { return expansion_; }
  Builder& builder() const { return expansion_.builder(); }
  const Node& node() const { return expansion_.node(); }
  std::string_view type() const { return prototype_.type; }

  Term operator[](std::string_view port);
  Term Optional(std::string_view port);
  /// `stem0`, `stem1` and so on.
  std::vector<Term> Dynamic(std::string_view stem);
  const Descriptor& InputDescriptor(std::string_view port) const;

  /// The input of that name or, for the operators that end in D, the attribute: as an i64 vector.
  Term Integers(std::string_view name);
  /// The same where it must be known at build time.
  Ints KnownIntegers(std::string_view name);
  int64_t KnownInteger(std::string_view name);

  /// For an integer attribute that the prototype lacks but a file may have. It must be 0.
  void RefuseUndeclared(std::string_view name) const;
  int64_t Int(std::string_view name) const;
  bool Bool(std::string_view name) const { return Int(name) != 0; }
  DType ElementType(std::string_view name) const;
  /// An attribute of exactly this kind.
  template <typename T>
  const T& Attr(std::string_view name) const {
    const T* value = std::get_if<T>(&Attribute(name));
    if (value == nullptr) Fail("the attribute {} is of the wrong kind", Quoted(name));
    return *value;
  }
  float Float(std::string_view name) const { return Attr<float>(name); }
  const std::string& Text(std::string_view name) const { return Attr<std::string>(name); }
  /// A list of exactly `count` integers.
  Ints IntList(std::string_view name, size_t count) const;
  /// The position of a text attribute among `choices`.
  size_t Choice(std::string_view name, const std::vector<std::string_view>& choices) const;

  Term Wrap(Value* value) const { return {builder(), value}; }
  Term List(const Ints& values) const { return Wrap(builder().IntList(values)); }

 private:
  const SourceAttribute& Attribute(std::string_view name) const;
  size_t Position(std::string_view port) const;

  Expansion& expansion_;
  const Prototype& prototype_;
  std::vector<std::string> ports_;
  std::vector<bool> is_read_;
};

/// Adds meanings to a registry. `types` lists one or more operators, split by spaces.
class Meanings {
 public:
  explicit Meanings(Registry& registry) : registry_(registry) {}
  void Add(std::string_view types, Term (*meaning)(Call&));
  void Add(std::string_view types, Values (*meaning)(Call&));

 private:
  void AddEach(std::string_view types, const std::function<Values(Call&)>& meaning);
  Registry& registry_;
};

void AddControlFlowMeanings(Meanings& meanings);
void AddElementwiseMeanings(Meanings& meanings);
void AddImageMeanings(Meanings& meanings);
void AddMovementMeanings(Meanings& meanings);
void AddNormalizationMeanings(Meanings& meanings);
void AddProductMeanings(Meanings& meanings);
void AddSelectionMeanings(Meanings& meanings);
void AddStorageFormatMeanings(Meanings& meanings);

// What several families need.

/// Reorders the axes from one spelling to another, as from "HWCN" to "NCHW".
Term Relayout(Term x, std::string_view from, std::string_view to);
/// "NCHW" or "NHWC": the format of the port's descriptor, or `otherwise` if that is ND.
std::string ImageLayout(const Call& call, std::string_view port, std::string_view otherwise);
/// The attribute "data_format", which must be one of those two.
std::string DataFormat(const Call& call);
/// A vector with one value for each channel of `x`, shaped to broadcast against it.
Term PerChannel(Term values, Term x, std::string_view layout);
/// Integer division that rounds down.
Term FloorQuotient(Term a, Term b);

}  // namespace kiln::ascend
