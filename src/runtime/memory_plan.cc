#include "runtime/memory_plan.h"

#include <algorithm>

namespace kiln {

void MemoryPlan::Reserve(size_t steps, size_t operands) {
  steps_.reserve(steps);
  blocks_.reserve(steps + operands);
}

MemoryPlan::TensorId MemoryPlan::AddBlock(size_t bytes) {
  const auto id = static_cast<TensorId>(blocks_.size());
  blocks_.push_back({.life = {bytes, steps_.size(), steps_.size()}, .home = id});
  return id;
}

MemoryPlan::TensorId MemoryPlan::AddExternal(Address address, size_t bytes) {
  const TensorId id = AddBlock(bytes);
  blocks_[id].address = address;
  return id;
}

MemoryPlan::TensorId MemoryPlan::AddStep(const Kernel& kernel,
                                         std::span<const std::optional<TensorId>> inputs,
                                         std::span<const Tensor> outputs) {
  const auto result = static_cast<TensorId>(blocks_.size());
  for (const Tensor& output : outputs) AddBlock(output.bytes());
  if (kernel.view_offset) {
    // Pointing at the owner itself keeps chains of views short.
    const TensorId source = inputs[0].value();
    const bool is_view = blocks_[source].home != source;
    blocks_[result].home = blocks_[source].home;
    blocks_[result].offset = (is_view ? blocks_[source].offset : 0) + *kernel.view_offset;
  }
  for (const auto& input : inputs) {
    if (input) blocks_[OwnerOf(*input)].life.last = steps_.size();
  }
  const TensorId scratch = AddBlock(kernel.scratch_bytes);
  const bool writes = !kernel.view_offset;
  steps_.push_back({{inputs.begin(), inputs.end(), &lists_},
                    result,
                    scratch,
                    writes ? kernel.may_overwrite : 0,
                    writes ? kernel.input_offsets : std::vector<size_t>()});
  return result;
}

void MemoryPlan::AddOutput(TensorId tensor, uint32_t region) {
  blocks_[OwnerOf(tensor)].life.last = steps_.size();
  outputs_.emplace_back(tensor, region);
}

MemoryPlan::TensorId MemoryPlan::OwnerOf(TensorId tensor) const {
  while (blocks_[tensor].home != tensor) tensor = blocks_[tensor].home;
  return tensor;
}

bool MemoryPlan::FillsMovableBlock(TensorId tensor) const {
  const Block& owner = blocks_[OwnerOf(tensor)];
  return !owner.address && owner.life.bytes == blocks_[tensor].life.bytes;
}

void MemoryPlan::MoveInto(TensorId owner, TensorId home, size_t offset) {
  Lifetime& life = blocks_[home].life;
  life.first = std::min(life.first, blocks_[owner].life.first);
  life.last = std::max(life.last, blocks_[owner].life.last);
  blocks_[owner].home = home;
  blocks_[owner].offset = offset;
}

void MemoryPlan::OverwriteDyingInput(size_t step) {
  const StepUse& use = steps_[step];
  const auto may_overwrite = [&](size_t i) {
    return InSet(use.may_overwrite, i) && FillsMovableBlock(*use.inputs[i]) &&
           blocks_[*use.inputs[i]].life.bytes == blocks_[use.result].life.bytes;
  };
  for (size_t i = 0; i < use.inputs.size(); ++i) {
    if (!use.inputs[i] || !may_overwrite(i)) continue;
    const TensorId owner = OwnerOf(*use.inputs[i]);
    bool is_safe = blocks_[owner].life.last == step;
    // The kernel must expect it of every input that lies there.
    for (size_t j = 0; j < use.inputs.size() && is_safe; ++j) {
      is_safe = !use.inputs[j] || OwnerOf(*use.inputs[j]) != owner || may_overwrite(j);
    }
    if (is_safe) return MoveInto(use.result, owner, 0);
  }
}

void MemoryPlan::PlaceInputsInResult(const StepUse& step) {
  for (size_t i = 0; i < step.input_offsets.size(); ++i) {
    const TensorId input = step.inputs.at(i).value();
    // A part that is an output too is better made in the caller's memory.
    const TensorId owner = OwnerOf(input);
    if (owner != step.result && FillsMovableBlock(input) &&
        blocks_[owner].life.last < steps_.size()) {
      MoveInto(owner, step.result, step.input_offsets[i]);
    }
  }
}

void MemoryPlan::Finish(bool reuse) {
  for (size_t step = 0; reuse && step < steps_.size(); ++step) {
    steps_[step].input_offsets.empty() ? OverwriteDyingInput(step)
                                       : PlaceInputsInResult(steps_[step]);
  }
  for (const auto& [tensor, region] : outputs_) {
    if (FillsMovableBlock(tensor)) blocks_[OwnerOf(tensor)].address = Address{region};
  }

  std::vector<Block*> movable;
  std::vector<Lifetime> lives;
  for (TensorId id = 0; id < blocks_.size(); ++id) {
    Block& block = blocks_[id];
    if (block.home != id || block.address) continue;
    block.address = Address{Address::kArena};
    if (block.life.bytes == 0) continue;
    movable.push_back(&block);
    lives.push_back(reuse ? block.life : Lifetime{block.life.bytes, 0, steps_.size()});
  }
  layout_ = LayOutArena(lives);
  for (size_t i = 0; i < movable.size(); ++i) movable[i]->address->offset = layout_.offsets[i];
  layout_.blocks = std::move(lives);
}

Address MemoryPlan::AddressOf(TensorId tensor) const {
  size_t offset = 0;
  for (; blocks_[tensor].home != tensor; tensor = blocks_[tensor].home)
    offset += blocks_[tensor].offset;
  const Address owner = blocks_[tensor].address.value();
  return {owner.region, owner.offset + offset};
}

}  // namespace kiln
