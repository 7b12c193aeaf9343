#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

#include "kiln/tensor.h"

namespace kiln {

/// A cache line, and the widest vector.
inline constexpr size_t kAlignment = 64;

/// The bytes of such a tensor. Throws `Error` for a negative length or a size above the limit.
size_t CheckedBytes(DType dtype, const Shape& shape);

/// While it exists, it bounds the sum of the `MemoryCharge`s that this thread makes.
class MemoryLimit {
 public:
  explicit MemoryLimit(size_t bytes);
  MemoryLimit(const MemoryLimit&) = delete;
  MemoryLimit& operator=(const MemoryLimit&) = delete;
  ~MemoryLimit();

  bool was_exceeded() const { return was_exceeded_; }

 private:
  friend class MemoryCharge;
  size_t bytes_;
  /// Charges may outlive the limit, and end on other threads.
  std::shared_ptr<std::atomic<size_t>> charged_;
  MemoryLimit* outer_;
  bool was_exceeded_ = false;
};

/// Counts bytes against this thread's innermost `MemoryLimit`, if it has one, while it exists.
class MemoryCharge {
 public:
  /// Throws `Error` if they do not fit.
  explicit MemoryCharge(size_t bytes);
  MemoryCharge(MemoryCharge&&) = default;
  ~MemoryCharge();

 private:
  size_t bytes_;
  std::shared_ptr<std::atomic<size_t>> charged_;
};

/// Memory aligned to `kAlignment` and not initialised, with a `MemoryCharge`. Throws `Error` if
/// there is none.
std::shared_ptr<std::byte> AllocateBytes(size_t bytes);

/// Like `AllocateBytes`, but straight from the system and in huge pages where it has them. For
/// large, long-lived blocks; the pages go back as soon as the block is freed. It makes no charge.
std::shared_ptr<std::byte> AllocatePages(size_t bytes);

}  // namespace kiln
