#include "ops/define.h"

namespace kiln {

OpFamily PoolingOps() { return Define<>(); }

}  // namespace kiln
