#pragma once

#include "passes/graph_pass.h"

namespace kiln {

/// Turns a simplified core graph into the steps that the CPU engine runs best: layouts, epilogues,
/// fused blocks, algorithms and packed weights.
Passes CpuLoweringPasses();

}  // namespace kiln
