#include "passes/patterns.h"

namespace kiln {

Passes PatternPasses() {
  return {RewritePass("activations", ActivationPatterns()), RewritePass("norms", NormPatterns()),
          RewritePass("attention", AttentionPatterns())};
}

}  // namespace kiln
