#pragma once

#include "ops/strides.h"

namespace kiln {

/// A dense tensor seen as all of its lines along one axis.
struct Lanes {
  int64_t length;
  int64_t stride;
  int64_t count;

  Lanes(const Shape& shape, size_t axis)
      : length(shape[axis]),
        stride(ElementsIn(shape, axis + 1, shape.size())),
        count(ElementsIn(shape, 0, axis) * stride) {}

  /// Where element `i` of a lane lies.
  int64_t At(int64_t lane, int64_t i) const {
    return (lane / stride * length + i) * stride + lane % stride;
  }
};

}  // namespace kiln
