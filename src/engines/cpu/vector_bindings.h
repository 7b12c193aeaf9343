#pragma once

#include <cstddef>

#include "engines/cpu/bindings.h"
#include "kernels/axis_split.h"

// The parts of `VectorBindings`, and what they share.
namespace kiln::cpu {

Bindings ElementwiseBindings();
Bindings IntegerBindings();
Bindings AxisBindings();
Bindings MovementBindings();
Bindings SequenceModelBindings();

/// `shape` with the axes in [begin, end) as the middle one.
kernels::AxisSplit SplitAround(const Shape& shape, size_t begin, size_t end);

/// Whether input 0 is f32 and has elements.
bool HasFloats(const BindContext& context);

}  // namespace kiln::cpu
