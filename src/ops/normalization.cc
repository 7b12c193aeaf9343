#include "ops/define.h"

namespace kiln {

OpFamily NormalizationOps() { return Define<>(); }

}  // namespace kiln
