#include "base/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <new>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/text.h"

namespace kiln {

size_t CheckedBytes(DType dtype, const Shape& shape) {
  constexpr int64_t kMaxBytes = int64_t{1} << 40;
  // Empty axes count as 1, so that the strides of an empty tensor cannot overflow either.
  auto bytes = static_cast<int64_t>(SizeOf(dtype));
  for (const int64_t dim : shape) {
    if (dim < 0) Fail("the shape {} has a negative length", shape);
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(dim, 1), &bytes) || bytes > kMaxBytes) {
      Fail("a tensor of {}{} is above the limit of 1 TiB", dtype, shape);
    }
  }
  return shape.elements() == 0 ? 0 : bytes;
}

std::shared_ptr<std::byte> AllocateBytes(size_t bytes) {
  constexpr std::align_val_t kAlign{kAlignment};
  void* block = ::operator new(std::max<size_t>(bytes, 1), kAlign, std::nothrow);
  if (block == nullptr) Fail("out of memory: cannot allocate {}", FormatBytes(bytes));
  return {static_cast<std::byte*>(block), [](std::byte* p) { ::operator delete(p, kAlign); }};
}

std::shared_ptr<std::byte> AllocatePages(size_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20;
  if (bytes < kHugePage) return AllocateBytes(bytes);
  const size_t mapped = bytes + kHugePage;
  void* block = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) Fail("out of memory: cannot allocate {}", FormatBytes(bytes));
  const auto address = reinterpret_cast<uintptr_t>(block);
  std::byte* aligned = static_cast<std::byte*>(block) + (RoundUp(address, kHugePage) - address);
#ifdef MADV_HUGEPAGE
  madvise(aligned, bytes, MADV_HUGEPAGE);
#endif
  return {aligned, [block, mapped](std::byte*) { munmap(block, mapped); }};
}

}  // namespace kiln
