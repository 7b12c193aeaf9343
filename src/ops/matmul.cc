#include "ops/define.h"

namespace kiln {

OpFamily MatmulOps() { return Define<>(); }

}  // namespace kiln
