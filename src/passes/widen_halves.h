#pragma once

#include "passes/graph_pass.h"

namespace kiln {

/// Runs a network of f16 or bf16 in f32, which the kernels are for. It applies to graphs that hold
/// a product or a convolution of such a type. Results between layers are then no longer rounded to
/// 16 bits, but the model's own casts still round, and so does whatever is compared, cut to an
/// integer or given out.
std::shared_ptr<const GraphPass> WidenHalvesPass();

}  // namespace kiln
