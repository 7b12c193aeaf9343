#pragma once

#include <cstddef>
#include <cstdint>

#include "kiln/tensor.h"

namespace kiln::kernels {

/// For each axis, the elements from one index to the next. Zero and negative steps are allowed.
using Strides = Shape;

/// The strides of a dense, row-major tensor.
inline Strides DenseStrides(const Shape& shape) {
  Strides strides = shape;
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) strides[axis] = stride;
  return strides;
}

/// The strides with which a dense tensor is read when it is broadcast to `rank` axes.
inline Strides BroadcastStrides(const Shape& shape, size_t rank) {
  const Strides dense = DenseStrides(shape);
  Strides strides;
  while (strides.size() + shape.size() < rank) strides.push_back(0);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    strides.push_back(shape[axis] == 1 ? 0 : dense[axis]);
  }
  return strides;
}

}  // namespace kiln::kernels
