#include "ops/define.h"

namespace kiln {

OpFamily RandomOps() { return Define<>(); }

}  // namespace kiln
