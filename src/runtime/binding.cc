#include "runtime/binding.h"

#include <unordered_map>

namespace kiln {
namespace {

Tensor WithoutData(const Tensor& tensor) {
  return Tensor::Wrap(tensor.dtype(), tensor.shape(), nullptr);
}

/// The results of a step on concrete inputs, without data.
std::vector<Tensor> InferResults(const Step& step, const std::vector<Tensor>& inputs) {
  std::vector<Tensor> results;
  for (const Type& type : step.operation.Infer(inputs)) {
    const auto shape = type.StaticShape();
    if (!shape) Fail("the size of the result {} overflows", type);
    results.push_back(Tensor::Wrap(type.dtype, *shape, nullptr));
  }
  return results;
}

class Binder {
 public:
  Binder(const Plan& plan, const Program& program, const BindTarget& target)
      : plan_(plan), program_(program), target_(target) {}

  Binding Run(const Schedule& schedule, const Stage& segment, std::span<const Tensor> inputs) {
    uint32_t region = Address::kFirstInput;
    for (size_t i = 0; i < inputs.size(); ++i) {
      // Shape arithmetic may keep a view of it, which must outlive this run.
      const Tensor known =
          segment.inputs[i].decides_shapes ? inputs[i].Clone() : WithoutData(inputs[i]);
      slots_[segment.inputs[i].slot] = {known, memory_.AddExternal({region++}, known.bytes())};
    }
    for (size_t index = segment.begin; index < segment.end; ++index) {
      BindStep(program_.steps[index], schedule.runs_at_bind[index]);
    }
    for (const SlotId slot : segment.outputs) memory_.AddOutput(Find(slot).id, region++);
    memory_.Finish();

    for (size_t i = 0; i < binding_.calls.size(); ++i) SetAddresses(binding_.calls[i], i);
    std::erase_if(binding_.calls, [](const Binding::Call& call) {
      return !call.kernel.run || call.kernel.view_offset;
    });
    for (const SlotId slot : segment.outputs) {
      const auto& [tensor, id] = Find(slot);
      binding_.outputs.push_back({tensor.dtype(), tensor.shape(), memory_.AddressOf(id)});
    }
    binding_.arena_bytes = memory_.arena_bytes();
    binding_.peak_live_bytes = memory_.peak_live_bytes();
    return std::move(binding_);
  }

 private:
  struct BoundSlot {
    /// It has data only if that is known at bind time.
    Tensor tensor;
    MemoryPlan::TensorId id;
  };

  const BoundSlot& SetKnown(SlotId slot, const Tensor& tensor) {
    const Address address{Address::kAbsolute, reinterpret_cast<uintptr_t>(tensor.data())};
    return slots_[slot] = {tensor, memory_.AddExternal(address, tensor.bytes())};
  }

  const BoundSlot& Find(SlotId slot) {
    const auto found = slots_.find(slot);
    return found != slots_.end() ? found->second
                                 : SetKnown(slot, plan_.weights.at(program_.slots[slot].weight));
  }

  void BindStep(const Step& step, bool runs_at_bind) {
    std::vector<Tensor> inputs;
    inputs.reserve(step.inputs.size());
    for (const SlotId slot : step.inputs)
      inputs.push_back(slot == kNoSlot ? Tensor() : Find(slot).tensor);
    try {
      runs_at_bind ? Evaluate(step, inputs) : ChooseKernel(step, inputs);
    } catch (const Error& error) {
      std::erase_if(inputs, [](const Tensor& input) { return !input; });
      Fail("{}: {}\n  its inputs are {}", Describe(step), error.what(), Join(inputs));
    }
  }

  void Evaluate(const Step& step, const std::vector<Tensor>& inputs) {
    const std::vector<Datum> results = step.operation.Compute(inputs);
    RequireResultCount(step, results.size());
    for (size_t i = 0; i < results.size(); ++i) {
      SetKnown(step.outputs[i], binding_.held.emplace_back(results[i].tensor()));
    }
  }

  void ChooseKernel(const Step& step, const std::vector<Tensor>& inputs) {
    const std::vector<Tensor> results = InferResults(step, inputs);
    RequireResultCount(step, results.size());
    Kernel kernel = BindKernel(target_.engine, step.operation, {inputs, results, target_.threads});
    std::vector<std::optional<MemoryPlan::TensorId>> input_ids;
    for (const SlotId slot : step.inputs) {
      input_ids.push_back(slot == kNoSlot ? std::nullopt : std::optional(Find(slot).id));
    }
    const auto result_ids = memory_.AddStep(kernel, input_ids, results);
    for (size_t i = 0; i < results.size(); ++i)
      slots_[step.outputs[i]] = {results[i], result_ids[i]};
    binding_.calls.push_back({&step, std::move(kernel)});
  }

  void SetAddresses(Binding::Call& call, size_t index) {
    for (const auto* slots : {&call.step->inputs, &call.step->outputs}) {
      for (const SlotId slot : *slots) {
        call.operands.push_back(slot == kNoSlot ? Address() : memory_.AddressOf(Find(slot).id));
      }
    }
    call.scratch = memory_.ScratchOf(index);
  }

  const Plan& plan_;
  const Program& program_;
  BindTarget target_;
  std::unordered_map<SlotId, BoundSlot> slots_;
  MemoryPlan memory_;
  Binding binding_;
};

}  // namespace

Binding Bind(const Plan& plan, const Program& program, const Schedule& schedule,
             const Stage& segment, std::span<const Tensor> inputs, const BindTarget& target) {
  return Binder(plan, program, target).Run(schedule, segment, inputs);
}

}  // namespace kiln
