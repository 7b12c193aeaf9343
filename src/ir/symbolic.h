#pragma once

#include <optional>

#include "ir/graph.h"

namespace kiln {

/// The elements of an operator's result, as formulas, where it is a small integer or bool tensor
/// that is computed from shapes. Single elements may be unknown.
std::optional<Dims> SymbolicElements(const Operation& operation, const Values& inputs,
                                     const Type& result);

}  // namespace kiln
