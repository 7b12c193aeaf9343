#include "ops/define.h"

namespace kiln {

OpFamily QuantizationOps() { return Define<>(); }

}  // namespace kiln
