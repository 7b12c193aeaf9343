#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "ge/ge_api_error_codes.h"
#include "graph/graph.h"

namespace ge {

// A pass edits the real graph through the same handles as any program.
using ComputeGraphPtr = GraphPtr;
using NodePtr = GNodePtr;

/// The results share nodes with the argument and copy nothing.
class GraphUtils {
 public:
  /// Null for an invalid graph.
  static ComputeGraphPtr GetComputeGraph(const Graph& graph);
  static Graph CreateGraphFromComputeGraph(const ComputeGraphPtr& graph);
  static GraphPtr CreateGraphPtrFromComputeGraph(const ComputeGraphPtr& graph);

  /// Gives the consumers, control edges and place among the graph's outputs of `old_node` to
  /// `new_node`, output for output, and removes `old_node`. The outputs keep their outward names.
  static graphStatus ReplaceNode(const NodePtr& old_node, const NodePtr& new_node);
};

class GraphPass {
 public:
  virtual ~GraphPass() = default;

  /// `SUCCESS` if it changed the graph, `NOT_CHANGED` if not. Anything else is an error.
  virtual Status Run(ComputeGraphPtr graph) = 0;
  /// Called before each subgraph.
  virtual Status ClearStatus() { return SUCCESS; }

  /// Notes in `node` which of the user's nodes it stands for. Errors and profiles name those.
  static void RecordOriginalNames(std::vector<NodePtr> sources, const NodePtr& node);
  static bool IsConstNode(const NodePtr& node);
};

class PassManager {
 public:
  /// Takes ownership of `pass`.
  Status AddPass(const std::string& name, GraphPass* pass);
  /// Runs each pass on the graph and then on each subgraph. `NOT_CHANGED` if every run said so.
  Status Run(const ComputeGraphPtr& graph);

 private:
  std::vector<std::pair<std::string, std::unique_ptr<GraphPass>>> passes_;
};

}  // namespace ge
