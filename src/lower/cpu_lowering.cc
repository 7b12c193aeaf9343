#include "lower/cpu_lowering.h"

#include "lower/chains.h"
#include "lower/rules.h"

namespace kiln {

Passes CpuLoweringPasses(const LoweringOptions& options) {
  Passes passes = {
      RewritePass("select-kernels", lower::SelectionRules(options.allow_winograd)),
      lower::LayoutPass(),
      RewritePass("fuse-prologues", lower::PrologueRules()),
      RewritePass("fuse-epilogues", lower::EpilogueRules()),
  };
  if (options.fuse_blocks) passes.push_back(RewritePass("fuse-blocks", lower::BlockRules()));
  passes.push_back(RewritePass("pack-weights", lower::PackingRules()));
  passes.push_back(RewritePass("join-chains", ChainRules()));
  return passes;
}

}  // namespace kiln
