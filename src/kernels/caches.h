#pragma once

#include <cstdint>

namespace kiln::kernels {

/// The floats that fit in one core's second-level cache. Block sizes follow from it; results never
/// do.
int64_t FloatsInL2();

/// The floats in a cache line. Scratch memory is handed out in whole lines.
inline constexpr int64_t kLineFloats = 16;

}  // namespace kiln::kernels
