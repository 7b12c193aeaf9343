#pragma once

#include "passes/graph_pass.h"

namespace kiln {

/// Finds the operators that exporters spell out: normalisations, activations and attention.
Passes PatternPasses();

}  // namespace kiln
