#pragma once

#include <cstdint>

namespace kiln {

/// How often any thread of this program has called `operator new`.
int64_t AllocationCount();

}  // namespace kiln
