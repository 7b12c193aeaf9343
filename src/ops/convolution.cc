#include "ops/define.h"

namespace kiln {

OpFamily ConvolutionOps() { return Define<>(); }

}  // namespace kiln
