#include "kernels/parallel.h"

namespace kiln::kernels {
namespace {

bool is_sharing_forced = false;

}  // namespace

void ForceSharing(bool is_forced) { is_sharing_forced = is_forced; }

bool IsSharingForced() { return is_sharing_forced; }

}  // namespace kiln::kernels
