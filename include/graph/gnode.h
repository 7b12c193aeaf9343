#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "graph/ascend_string.h"
#include "graph/attr_value.h"
#include "graph/ge_error_codes.h"
#include "graph/tensor.h"

namespace ge {

class GNode;
class Graph;

using GNodePtr = std::shared_ptr<GNode>;
using GraphPtr = std::shared_ptr<Graph>;

/// A node of a graph. The handle is weak: once the node or its graph is gone, every call fails.
class GNode {
 public:
  GNode() = default;

  graphStatus GetName(AscendString& name) const;
  graphStatus GetType(AscendString& type) const;
  size_t GetInputsSize() const;
  size_t GetOutputsSize() const;

  /// The producer of an input and the index of its output, or `{nullptr, 255}`.
  std::pair<GNodePtr, int32_t> GetInDataNodesAndPortIndexs(int32_t input) const;
  /// Each consumer of an output and the index of its input.
  std::vector<std::pair<GNodePtr, int32_t>> GetOutDataNodesAndPortIndexs(int32_t output) const;
  std::vector<GNodePtr> GetInControlNodes() const;
  std::vector<GNodePtr> GetOutControlNodes() const;
  /// `GRAPH_NODE_WITHOUT_CONST_INPUT` unless a constant feeds the input.
  graphStatus GetInputConstData(int32_t input, Tensor& data) const;

  /// An unknown name succeeds and gives -1.
  graphStatus GetInputIndexByName(const AscendString& port, int32_t& index) const;
  graphStatus GetOutputIndexByName(const AscendString& port, int32_t& index) const;
  graphStatus GetInputDesc(int32_t input, TensorDesc& desc) const;
  graphStatus UpdateInputDesc(int32_t input, const TensorDesc& desc);
  graphStatus GetOutputDesc(int32_t output, TensorDesc& desc) const;
  graphStatus UpdateOutputDesc(int32_t output, const TensorDesc& desc);

  bool HasAttr(const AscendString& name) const;
  graphStatus GetAttr(const AscendString& name, AttrValue& value) const;
  graphStatus SetAttr(const AscendString& name, const AttrValue& value) const;
  /// `T` is any type that an `AttrValue` is made from.
  template <typename T>
  graphStatus GetAttr(const AscendString& name, T& value) const {
    AttrValue box;
    return GetAttr(name, box) == GRAPH_SUCCESS ? box.Read(value) : GRAPH_FAILED;
  }
  template <typename T>
  graphStatus SetAttr(const AscendString& name, const T& value) const {
    return SetAttr(name, AttrValue(value));
  }

  /// Edits through the results change the real subgraphs.
  graphStatus GetSubgraph(uint32_t index, GraphPtr& graph) const;
  graphStatus GetALLSubgraphs(std::vector<GraphPtr>& graphs) const;

 private:
  friend struct KilnAccess;
  struct Impl;
  std::shared_ptr<const Impl> impl_;
};

}  // namespace ge
