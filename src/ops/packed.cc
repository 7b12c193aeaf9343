#include "ops/define.h"

namespace kiln {

OpFamily PackedOps() { return Define<>(); }

}  // namespace kiln
