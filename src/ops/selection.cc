#include "ops/define.h"

namespace kiln {

OpFamily SelectionOps() { return Define<>(); }

}  // namespace kiln
