#include "ops/define.h"

namespace kiln {

OpFamily FusedElementwiseOps() { return Define<>(); }

}  // namespace kiln
