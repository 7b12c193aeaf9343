#pragma once

#include "passes/rewriter.h"

namespace kiln {

/// Joins neighbouring element-wise operators into chains, which pass over memory once. It belongs
/// after the rules that take such operators into the epilogue of a product.
Rules ChainRules();

}  // namespace kiln
