#include "ops/define.h"

namespace kiln {

OpFamily SequenceOps() { return Define<>(); }

}  // namespace kiln
