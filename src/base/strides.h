#pragma once

#include "kiln/tensor.h"

namespace kiln {

/// For each axis, the elements from one index to the next. Zero and negative steps are allowed.
using Strides = Shape;

Strides DenseStrides(const Shape& shape);
/// The strides that read a dense `from` as if it had been broadcast to `to`.
Strides BroadcastStrides(const Shape& from, const Shape& to);

}  // namespace kiln
