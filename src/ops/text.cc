#include "ops/define.h"

namespace kiln {

OpFamily TextOps() { return Define<>(); }

}  // namespace kiln
