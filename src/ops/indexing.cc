#include "ops/define.h"

namespace kiln {

OpFamily IndexingOps() { return Define<>(); }

}  // namespace kiln
