#pragma once

#include <cstdint>

#include "base/thread_pool.h"
#include "kernels/window.h"

namespace kiln::kernels {

/// The largest level in each window of channels-last images, or 0 for a window that holds only
/// padding. The result must not be empty.
void PoolLargestLevels(const Window& window, int64_t channels, bool is_signed, const uint8_t* x,
                       uint8_t* y, ThreadPool& pool);

}  // namespace kiln::kernels
