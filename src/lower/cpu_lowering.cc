#include "lower/cpu_lowering.h"

namespace kiln {

Passes CpuLoweringPasses() { return {}; }

}  // namespace kiln
