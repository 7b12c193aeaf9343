#include "engines/engine.h"
#include "lower/rules.h"
#include "ops/packed.h"

namespace kiln::lower {
namespace {

/// Runs the same kernel that packs weights which are known only at run time.
Tensor RunPacking(const Operation& operation, const Tensor& weights, const Shape& shape) {
  const Tensor packed(DType::kFloat32, shape);
  const Kernel kernel = BindKernel(Engine::kCpu, operation, {{&weights, 1}, {&packed, 1}});
  void* const input = weights.data();
  void* const output = packed.data();
  ThreadPool pool(1);
  kernel.run({{&input, 1}, {&output, 1}, nullptr, pool});
  return packed;
}

/// pack(constant) -> a constant, whose bytes are made only as the file is written.
template <typename Pack>
Outcome PackAtBuildTime(Rewriter& rewriter, Match<Pack> pack) {
  const std::optional<Constant>& weights = pack.input(0)->constant;
  if (!weights) return kNoMatch;
  const Shape shape = pack.output()->type.StaticShape().value();
  const auto load = [operation = pack.node().operation(), weights = *weights, shape] {
    return RunPacking(operation, weights.Load(), shape);
  };
  return rewriter.Replace(pack, rewriter.AddConstant(Constant::Deferred(
                                    DType::kFloat32, shape, load, weights->cost() + 1)));
}

}  // namespace

Rules PackingRules() {
  return {MakeRule<PackAtBuildTime<PackMatrix>>("pack-matrix"),
          MakeRule<PackAtBuildTime<PackFilter>>("pack-filter")};
}

}  // namespace kiln::lower
