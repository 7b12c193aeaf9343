#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "kiln/datum.h"
#include "kiln/error.h"
#include "ops/elements.h"

namespace kiln {

inline Tensor FloatTensor(const Shape& shape, const std::vector<double>& values) {
  return MakeTensor(DType::kFloat32, shape, values);
}

inline Tensor IntTensor(const Shape& shape, const std::vector<int64_t>& values) {
  return MakeTensor(DType::kInt64, shape, values);
}

inline std::vector<double> NumbersOf(const Datum& datum) { return ReadAs<double>(datum.tensor()); }

/// The text of the `Error` that `body` throws.
template <typename Body>
std::string ErrorOf(Body body) {
  try {
    body();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace kiln
