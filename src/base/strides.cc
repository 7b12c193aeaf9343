#include "base/strides.h"

namespace kiln {

Strides DenseStrides(const Shape& shape) {
  Strides strides = shape;
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) strides[axis] = stride;
  return strides;
}

Strides BroadcastStrides(const Shape& from, const Shape& to) {
  const Strides dense = DenseStrides(from);
  Strides strides;
  while (strides.size() + from.size() < to.size()) strides.push_back(0);
  for (size_t axis = 0; axis < from.size(); ++axis) {
    strides.push_back(from[axis] == 1 ? 0 : dense[axis]);
  }
  return strides;
}

}  // namespace kiln
