#pragma once

#include <memory>

#include "kernels/conv.h"

namespace kiln::kernels {

/// Any convolution but a depthwise one, as a product whose rows are gathered tap by tap.
std::unique_ptr<Convolution> PlanDirect(const ConvShape& shape, int threads);

}  // namespace kiln::kernels
