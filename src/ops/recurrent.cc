#include "ops/define.h"

namespace kiln {

OpFamily RecurrentOps() { return Define<>(); }

}  // namespace kiln
