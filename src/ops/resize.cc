#include "ops/define.h"

namespace kiln {

OpFamily ResizeOps() { return Define<>(); }

}  // namespace kiln
