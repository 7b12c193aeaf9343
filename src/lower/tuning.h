#pragma once

#include <memory>

#include "passes/graph_pass.h"

namespace kiln::lower {

/// Times the ways to run each packed convolution and block on this machine, and keeps the fastest.
/// It takes an open batch as 1, and leaves steps with other open lengths to the cost models.
std::shared_ptr<const GraphPass> TuningPass();

}  // namespace kiln::lower
