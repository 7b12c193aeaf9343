#pragma once

#include "ir/graph.h"

namespace kiln::ascend {

/// Gives each port that is ND the image format of its neighbours, here and in subgraphs. A format
/// passes along edges, and through operators that keep the meaning of their axes. What a user has
/// set stays.
void InferFormats(const Graph& graph);

}  // namespace kiln::ascend
