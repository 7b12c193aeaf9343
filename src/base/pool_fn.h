#pragma once

#include "base/named_enum.h"

namespace kiln {

/// kMax carries NaN through, and takes nothing from the padding. kMean counts only the cells of the
/// input. kMeanWithPadding counts declared padding too, but no overhang beyond it.
KILN_ENUM(PoolFn, kMax, kMean, kMeanWithPadding, kSum)

}  // namespace kiln
