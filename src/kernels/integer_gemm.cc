#include <algorithm>
#include <new>

#include "kernels/caches.h"
#include "kernels/integer_blocks.h"
#include "kernels/integer_layer.h"

namespace kiln::kernels {
namespace {

/// These rows hide the fetching of a panel, and widening it adds 4% to its product.
constexpr int64_t kEnoughRows = 48;
/// More rows would push their sums out of L1.
constexpr int64_t kMostRows = 144;

StageRows StagingFor(const IntegerLayerShape& shape) {
  for (const StageRows of_bytes : {DotStaging(), ByteStaging()}) {
    if (of_bytes != nullptr && !shape.has_weight_zeros) return of_bytes;
  }
  return WordStaging();
}

/// The rows of a convolution are its patches. Staging has to copy them in any case.
class IntegerGemm final : public IntegerLayerPlan {
 public:
  IntegerGemm(const IntegerLayerShape& shape, int threads)
      : shape_(shape),
        threads_(threads),
        stage_(StagingFor(shape)),
        gathers_(!shape.window.y.ReadsEachPixelOnce() || !shape.window.x.ReadsEachPixelOnce()),
        patch_bytes_(RoundUp(shape.depth(), kQuad)),
        tasks_(shape, shape.window.output_pixels(), kEnoughRows,
               std::clamp(FloatsInL2() / patch_bytes_, kEnoughRows + 6, kMostRows), threads),
        staged_(layout_.Take(sizeof(StagedRows))),
        memory_(layout_.Take(StagedBytes(tasks_.block_rows(), shape.depth()))),
        patches_(layout_.Take(gathers_ ? tasks_.block_rows() * patch_bytes_ + kPatchSlack : 0)),
        widened_(layout_.Take(WidenedPanelBytes(shape.depth()))),
        sums_(layout_.Take(tasks_.block_rows() * kPanelWidth * int64_t{sizeof(int32_t)})) {}

  std::string_view algorithm() const override { return gathers_ ? "int8.conv" : "int8.gemm"; }
  size_t scratch_bytes() const override { return CheckedMul(threads_, layout_.bytes()); }

  void Run(const IntegerOperands& operands, std::byte* scratch, ThreadPool& pool) const override {
    tasks_.Run(
        scratch, layout_, pool,
        [&](const BlockTasks::Block& block, std::byte* own) { Stage(operands, block, own); },
        [&](const BlockTasks::Block& block, int64_t index, std::byte* own) {
          const PanelOfLayer panel(shape_, operands, block.group, index);
          const auto& staged = *reinterpret_cast<const StagedRows*>(own + staged_);
          auto* sums = reinterpret_cast<int32_t*>(own + sums_);
          staged.multiply(staged, panel.weights(), own + widened_, sums);
          StoreSums(operands.epilogue, panel.Sums(sums, block.row, block.rows));
        });
  }

 private:
  void Stage(const IntegerOperands& operands, const BlockTasks::Block& block,
             std::byte* own) const {
    auto* patches = reinterpret_cast<uint8_t*>(own + patches_);
    ByteRows levels{patches, patch_bytes_, block.rows, shape_.depth()};
    if (gathers_) {
      GatherPatches(shape_, operands, block, patches, patch_bytes_);
    } else {
      levels.data = operands.x + block.row * shape_.in_channels + block.group * levels.depth;
      levels.stride = shape_.in_channels;
    }
    new (own + staged_)
        StagedRows(stage_(levels, operands.form, reinterpret_cast<uint8_t*>(own + memory_)));
  }

  IntegerLayerShape shape_;
  int threads_;
  StageRows stage_;
  bool gathers_;
  int64_t patch_bytes_;
  BlockTasks tasks_;
  ScratchLayout layout_;
  int64_t staged_;
  int64_t memory_;
  int64_t patches_;
  int64_t widened_;
  int64_t sums_;
};

}  // namespace

std::unique_ptr<IntegerLayerPlan> PlanIntegerGemm(const IntegerLayerShape& shape, int threads) {
  return std::make_unique<IntegerGemm>(shape, threads);
}

}  // namespace kiln::kernels
