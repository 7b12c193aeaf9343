#pragma once

#include "ir/graph.h"

namespace kiln::ascend {

/// Replaces each `Merge`, here and in subgraphs, with an `If` whose branches hold copies of the
/// nodes between it and its `Switch` nodes. So nodes that need a dead value do not run.
void LowerSwitchAndMerge(Graph& graph);

}  // namespace kiln::ascend
