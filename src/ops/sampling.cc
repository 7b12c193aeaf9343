#include "ops/define.h"

namespace kiln {

OpFamily SamplingOps() { return Define<>(); }

}  // namespace kiln
