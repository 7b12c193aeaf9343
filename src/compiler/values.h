#pragma once

#include <string_view>

#include "kiln/tensor.h"

// Numbers and shapes from the user's text, and tensors from one type to another.
namespace kiln {

/// These throw `Error` unless the whole text is a finite number, an integer from 0 up, and a list
/// of such integers between commas.
double ParseNumber(std::string_view text);
int64_t ParseLength(std::string_view text);
Shape ParseShape(std::string_view text);

/// The same numbers as another type.
Tensor Converted(const Tensor& tensor, DType dtype);
/// A complex tensor as pairs of floats along one more axis. Any other as it is.
Tensor RealView(const Tensor& tensor);

}  // namespace kiln
