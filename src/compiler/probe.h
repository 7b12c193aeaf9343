#pragma once

#include "ir/graph.h"
#include "kiln/runtime.h"

namespace kiln {

/// A model with the inputs of the core `graph`, whose outputs are its inner `values`. It is lowered
/// for the CPU. The graph stays as it is.
Model CompileProbe(const Graph& graph, const Values& values);

}  // namespace kiln
