#pragma once

#include <cstdint>

#include "base/thread_pool.h"
#include "kernels/window.h"

namespace kiln::kernels {

enum class Pooling {
  kMax,             ///< Carries NaN through. Padding takes no part.
  kMean,            ///< Of the taps inside the image.
  kMeanWithPadding  ///< Counts the taps on declared padding too, but none beyond it.
};

/// Pools channels-last images into a result that is not empty.
void PoolWindows(Pooling pooling, const Window& window, int64_t channels, const float* x, float* y,
                 ThreadPool& pool);

}  // namespace kiln::kernels
