#include "ops/define.h"

namespace kiln {

OpFamily PaddingOps() { return Define<>(); }

}  // namespace kiln
