#pragma once

#include "passes/rewriter.h"

namespace kiln::lower {

/// Puts products and convolutions of small integers on the f32 kernels. A sum of integers is exact
/// in f32, in any order, while the magnitudes add up to at most 2^24; a longer one is cut into
/// parts.
Rules IntegerProductRules();

}  // namespace kiln::lower
