#include "ops/define.h"

namespace kiln {

OpFamily CustomOps() { return Define<>(); }

}  // namespace kiln
