#pragma once

#include "ops/operands.h"

namespace kiln {

/// For shape rules: the value of an integer input that must hold exactly one.
inline Dim SingleElement(const Operands& in, size_t i) {
  const auto elements = in.elements(i);
  if (!elements && !in.type(i).StaticShape()) return Dim::Unknown();
  if (!elements || elements->size() != 1) {
    Fail("input {} must hold a single value, but is {}", i, in.type(i));
  }
  return elements->front();
}

}  // namespace kiln
