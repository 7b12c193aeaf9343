#pragma once

#include "ops/operation.h"

namespace kiln {

/// Of each square matrix on the last two axes.
struct Determinant {
  static constexpr std::string_view kType = "Determinant";

  Dims Infer(const Operands& in) const;
  void Evaluate(const Evaluation& e) const;
};

}  // namespace kiln
