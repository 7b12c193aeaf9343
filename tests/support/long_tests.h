#pragma once

#include <cstdlib>

namespace kiln {

/// Whether tests take their long form, as `./dev test --full` asks.
inline bool LongTests() { return std::getenv("KILN_LONG_TESTS") != nullptr; }

/// Sanitizers hold freed memory back, and cannot run with a cap on the address space.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool kIsSanitized = true;
#elif defined(__has_feature)
inline constexpr bool kIsSanitized =
    __has_feature(address_sanitizer) || __has_feature(thread_sanitizer);
#else
inline constexpr bool kIsSanitized = false;
#endif

}  // namespace kiln
