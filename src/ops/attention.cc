#include "ops/define.h"

namespace kiln {

OpFamily AttentionOps() { return Define<>(); }

}  // namespace kiln
