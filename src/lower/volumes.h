#pragma once

#include "passes/rewriter.h"

namespace kiln::lower {

/// Turns 3-D convolutions into 2-D ones over a batch of slices, which have tuned kernels.
Rules VolumeRules();

}  // namespace kiln::lower
