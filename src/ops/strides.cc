#include "ops/strides.h"

#include <cstring>

namespace kiln {
namespace {

template <size_t kBytes>
void CopySpaced(const std::byte* from, int64_t stride, int64_t count, std::byte* to) {
  constexpr auto kSize = static_cast<int64_t>(kBytes);
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(to + i * kSize, from + i * stride * kSize, kBytes);
}

}  // namespace

int64_t ElementsIn(const Shape& shape, size_t begin, size_t end) {
  int64_t count = 1;
  for (size_t axis = begin; axis < end; ++axis) count *= shape[axis];
  return count;
}

int64_t OffsetOf(const Shape& index, const Strides& strides) {
  int64_t offset = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) offset += index[axis] * strides[axis];
  return offset;
}

void CopyStrided(const Tensor& from, int64_t first, const Strides& strides, const Tensor& to) {
  if (to.elements() == 0) return;
  const auto size = static_cast<int64_t>(SizeOf(to.dtype()));
  const auto copy = size == 1   ? CopySpaced<1>
                    : size == 2 ? CopySpaced<2>
                    : size == 4 ? CopySpaced<4>
                    : size == 8 ? CopySpaced<8>
                                : CopySpaced<16>;
  const RowWalk<1> walk(to.shape(), {strides});
  walk.ForEachRow([&](const auto& offsets, int64_t dense) {
    const std::byte* source = from.data<std::byte>() + (first + offsets[0]) * size;
    std::byte* target = to.data<std::byte>() + dense * size;
    if (walk.stride[0] == 1) {
      std::memcpy(target, source, walk.length * size);
    } else {
      copy(source, walk.stride[0], walk.length, target);
    }
  });
}

}  // namespace kiln
