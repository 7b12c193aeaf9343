#pragma once

#include "passes/graph_pass.h"

namespace kiln {

/// Keeps weights that come as integers of 8 bits or fewer in that form, where a float product,
/// convolution or look-up reads them through `Dequantize`. It must run before constants are folded.
std::shared_ptr<const GraphPass> LevelWeightsPass(bool allow_winograd);

}  // namespace kiln
