#pragma once

#include "ir/graph.h"

namespace kiln {

/// Checks a core graph and its subgraphs: no cycle, no source node, and every node's results agree
/// with its shape rule. Throws an `Error` that names the first node that breaks this.
void Verify(const Graph& graph);

}  // namespace kiln
