#pragma once

#include <cstdint>
#include <string_view>

#include "kiln/tensor.h"

namespace kiln {

/// The type with this ONNX number. Throws `Error` if there is none.
DType DTypeFromNumber(int64_t number);

/// The bits that carry an element's value: 4 for `kInt4`, though it takes a byte.
int BitsOf(DType dtype);
bool IsFloat(DType dtype);
/// Bool is no integer.
bool IsInteger(DType dtype);
bool IsSignedInteger(DType dtype);

}  // namespace kiln
