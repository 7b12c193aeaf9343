#pragma once

#include "passes/graph_pass.h"

namespace kiln {

/// Joins neighbouring element-wise operators into chains, which pass over memory once. They belong
/// after the rules that take such operators into the epilogue of a product.
Passes ChainPasses();

}  // namespace kiln
