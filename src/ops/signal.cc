#include "ops/define.h"

namespace kiln {

OpFamily SignalOps() { return Define<>(); }

}  // namespace kiln
