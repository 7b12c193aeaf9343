#pragma once

#include <optional>
#include <span>

#include "ops/type.h"

namespace kiln {

/// What is known of one input. All null for an optional input that was left out.
struct Operand {
  const Type* type = nullptr;
  const Tensor* contents = nullptr;
  /// At build time: the formulas of a small integer tensor that is computed from shapes.
  const Dims* elements = nullptr;
};

/// The inputs as a shape rule sees them: symbolic at build time, concrete at bind time. Asking for
/// an input that is not there throws `Error`.
class Operands {
 public:
  explicit Operands(std::span<const Operand> operands) : operands_(operands) {}

  size_t size() const { return operands_.size(); }
  bool has(size_t i) const { return i < size() && operands_[i].type != nullptr; }
  const Type& type(size_t i) const;
  DType dtype(size_t i) const { return type(i).dtype; }
  const Dims& dims(size_t i) const { return type(i).dims; }
  size_t rank(size_t i) const { return dims(i).size(); }

  // A rule may read the contents of only those inputs that its `shape_inputs` lists.

  /// Null if not known yet.
  const Tensor* contents(size_t i) const;
  /// The elements of an integer input, which may be unknown one by one. Unset if even their count
  /// is not known yet.
  std::optional<Dims> elements(size_t i) const;
  /// The elements of an integer input, if all are known numbers.
  std::optional<Ints> ints(size_t i) const;

  // These throw `Error` unless it is so.

  void RequireFloat(size_t i) const;
  /// A float or an integer.
  void RequireNumber(size_t i) const;
  void RequireInteger(size_t i) const;
  void RequireDType(size_t i, DType dtype) const;
  void RequireRank(size_t i, size_t rank) const;

 private:
  std::span<const Operand> operands_;
};

/// The inputs and outputs of a reference evaluation. The shape rule has accepted them. Outputs
/// exist, hold no values yet, and overlap no input.
class Evaluation {
 public:
  Evaluation(std::span<const Datum> inputs, std::span<Datum> outputs)
      : inputs_(inputs), outputs_(outputs) {}

  size_t input_count() const { return inputs_.size(); }
  bool has(size_t i) const { return i < inputs_.size() && !inputs_[i].is_nothing(); }
  const Datum& datum(size_t i) const;
  const Tensor& input(size_t i) const { return datum(i).tensor(); }

  size_t output_count() const { return outputs_.size(); }
  const Tensor& output(size_t i = 0) const { return outputs_[i].tensor(); }
  /// How a dynamic operator gives its results. It may pass on an input, but not write to one.
  void SetOutput(size_t i, Datum datum) const { outputs_[i] = std::move(datum); }

 private:
  std::span<const Datum> inputs_;
  std::span<Datum> outputs_;
};

}  // namespace kiln
