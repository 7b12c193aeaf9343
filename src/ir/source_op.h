#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "ir/constant.h"

namespace ge {
enum DataType : int;
enum Format : int;
}  // namespace ge

namespace kiln {

/// What GraphEngine's user or file says of a tensor. Only the format is always a fact: programs
/// leave shapes empty and types wrong, and expect inference to mend them.
struct Descriptor {
  ge::DataType dtype{0};  // DT_FLOAT
  ge::Format format{2};   // FORMAT_ND
  /// -1 is an unknown length, and `{-2}` an unknown rank.
  std::vector<int64_t> dims;
  /// The logical tensor, where the storage is blocked.
  ge::Format origin_format{2};
  std::vector<int64_t> origin_dims;
  std::vector<std::pair<int64_t, int64_t>> ranges;
  std::string name;
  int64_t size = 0;
  int64_t real_dim_count = 0;
  /// The fields of a file that mean nothing here, in wire format, so that they are saved again.
  std::string other_fields;
};

/// A tensor whose bytes nobody has checked against its descriptor yet. Dumps have none.
struct DescribedTensor {
  Descriptor desc;
  /// A vector of `kUint8`, or no tensor. Nobody changes it.
  Tensor bytes;
};

struct NamedAttributes;

/// An attribute of a kind that means nothing here, in wire format.
struct OpaqueAttribute {
  std::string wire;
};

/// ONNX has the kinds of the first two lines. The rest are GraphEngine's.
// clang-format off
using SourceAttribute = std::variant<
    int64_t, float, std::string, Constant,
    std::vector<int64_t>, std::vector<float>, std::vector<std::string>, std::vector<Constant>,
    bool, ge::DataType, DescribedTensor, std::shared_ptr<const NamedAttributes>,
    std::vector<bool>, std::vector<ge::DataType>, std::vector<DescribedTensor>,
    std::vector<std::shared_ptr<const NamedAttributes>>,
    std::vector<uint8_t>, std::vector<std::vector<int64_t>>, OpaqueAttribute>;
// clang-format on
using SourceAttributes = std::map<std::string, SourceAttribute, std::less<>>;

struct NamedAttributes {
  std::string name;
  SourceAttributes attributes;
};

/// A named input or output.
struct Port {
  std::string name;
  bool is_optional = false;
  /// Whether a user or a file gave the descriptor.
  bool is_described = false;
  Descriptor desc;
};

/// What the `ge::` API keeps with an operator.
struct OperatorFunctions;

/// An operator as a file or a user states it. It means what its registered expansion makes of it.
struct SourceOp {
  std::string domain;
  std::string type;
  int64_t version = 0;
  SourceAttributes attributes;
  /// One for each of the node's subgraphs, such as "then_branch".
  std::vector<std::string> subgraph_names;

  // The rest is empty for a node that only the ONNX frontend has seen.

  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<std::string> required_attributes;
  std::shared_ptr<const OperatorFunctions> functions;
  /// As in `Descriptor`.
  std::string other_fields;

  /// Null if it is missing or of another kind.
  template <typename T>
  const T* Find(std::string_view name) const {
    const auto found = attributes.find(name);
    return found == attributes.end() ? nullptr : std::get_if<T>(&found->second);
  }
};

}  // namespace kiln
