#include "ops/define.h"

namespace kiln {

OpFamily ReductionOps() { return Define<>(); }

}  // namespace kiln
