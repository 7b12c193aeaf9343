#pragma once

#include "ir/graph.h"

namespace kiln::api {

/// Replaces each node for which a plug-in has a `ParseOpToGraphFn` with the nodes that it gives,
/// here and in subgraphs. Errors name the node.
void ExpandOneToMany(Graph& graph);

}  // namespace kiln::api
