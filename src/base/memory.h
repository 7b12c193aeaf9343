#pragma once

#include <cstddef>
#include <memory>

#include "kiln/tensor.h"

namespace kiln {

/// A cache line, and the widest vector.
inline constexpr size_t kAlignment = 64;

/// The bytes of such a tensor. Throws `Error` for a negative length or a size above 1 TiB.
size_t CheckedBytes(DType dtype, const Shape& shape);

/// Memory aligned to `kAlignment` and not initialised. Throws `Error` if there is none.
std::shared_ptr<std::byte> AllocateBytes(size_t bytes);

/// Like `AllocateBytes`, but straight from the system and in huge pages where it has them. For
/// large, long-lived blocks; the pages go back as soon as the block is freed.
std::shared_ptr<std::byte> AllocatePages(size_t bytes);

}  // namespace kiln
