#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "ir/source_op.h"

namespace kiln::ascend {

struct VariableUse {
  std::string name;
  Descriptor desc;
  /// The node's `value`, if it has one.
  Tensor initial;
  bool is_written = false;
};

/// Makes the graph pure. Each variable becomes one more input, and each that is written one more
/// output, after the graph's own and in the order of the result. Writes take place in topological
/// order. A node reads what the last write that it depends on has left.
std::vector<VariableUse> LowerVariables(Graph& graph);

/// For a model that runs in no session. Makes each variable a constant, and throws `Error` for one
/// that is written or has no `value`.
void FreezeVariables(Graph& graph);

}  // namespace kiln::ascend
