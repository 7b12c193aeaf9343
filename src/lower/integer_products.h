#pragma once

#include "passes/rewriter.h"

namespace kiln::lower {

/// Puts on the f32 kernels those products and convolutions of small integers that no integer layer
/// takes, such as that of two activations. A sum of integers is exact
/// in f32, in any order, while the magnitudes add up to at most 2^24; a longer one is cut into
/// parts.
Rules IntegerProductRules();

}  // namespace kiln::lower
