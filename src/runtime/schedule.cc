#include "runtime/schedule.h"

#include <algorithm>

namespace kiln {
namespace {

/// The steps that read only shapes, and those that a shape rule needs and that can be computed from
/// shapes and weights alone.
std::vector<bool> FindShapeArithmetic(const Program& program) {
  std::vector<bool> from_shapes;
  for (const Slot& slot : program.slots) from_shapes.push_back(slot.weight >= 0);
  std::vector<bool> at_bind;
  for (const Step& step : program.steps) {
    const OpTraits& traits = step.operation.traits();
    const bool is_possible =
        traits.reads_only_shapes ||
        (!traits.is_dynamic && !traits.is_random && step.operation.can_evaluate() &&
         std::ranges::all_of(step.inputs,
                             [&](SlotId s) { return s == kNoSlot || from_shapes[s]; }));
    at_bind.push_back(is_possible);
    for (const SlotId slot : step.outputs) from_shapes[slot] = is_possible;
  }

  std::vector<bool> is_needed(program.slots.size());
  for (size_t index = program.steps.size(); index-- > 0;) {
    const Step& step = program.steps[index];
    const OpTraits& traits = step.operation.traits();
    if (traits.reads_only_shapes) continue;
    at_bind[index] =
        at_bind[index] && std::ranges::any_of(step.outputs, [&](SlotId s) { return is_needed[s]; });
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      const bool reads = at_bind[index] || InSet(traits.shape_inputs, i);
      if (reads && step.inputs[i] != kNoSlot) is_needed[step.inputs[i]] = true;
    }
  }
  return at_bind;
}

bool ReadsAtBind(const Step& step, bool runs_at_bind, size_t input) {
  const OpTraits& traits = step.operation.traits();
  return InSet(traits.shape_inputs, input) || (runs_at_bind && !traits.reads_only_shapes);
}

/// A segment ends before a step whose shapes depend on something that the segment itself computes.
std::vector<Stage> CutIntoStages(const Program& program, const std::vector<bool>& at_bind) {
  std::vector<Stage> stages;
  // For each slot: how many stages there were when a running step made it.
  std::vector<size_t> computed_in(program.slots.size());
  for (size_t index = 0; index < program.steps.size(); ++index) {
    const Step& step = program.steps[index];
    const bool is_dynamic = step.operation.traits().is_dynamic;
    bool starts_stage = stages.empty() || is_dynamic || stages.back().is_dynamic;
    for (size_t i = 0; i < step.inputs.size() && !starts_stage; ++i) {
      starts_stage = step.inputs[i] != kNoSlot && ReadsAtBind(step, at_bind[index], i) &&
                     computed_in[step.inputs[i]] == stages.size();
    }
    if (starts_stage) stages.push_back({.begin = index, .is_dynamic = is_dynamic});
    stages.back().end = index + 1;
    for (const SlotId slot : step.outputs) computed_in[slot] = at_bind[index] ? 0 : stages.size();
  }
  return stages;
}

void ConnectStages(const Program& program, Schedule& schedule) {
  struct Life {
    Stage* maker = nullptr;
    Stage* last_reader = nullptr;
    /// Where it stands in the last reader's inputs.
    size_t position = 0;
    bool is_given = false;
  };
  std::vector<Life> lives(program.slots.size());
  for (Stage& stage : schedule.stages) {
    for (size_t index = stage.begin; index < stage.end; ++index) {
      const Step& step = program.steps[index];
      for (size_t i = 0; i < step.inputs.size(); ++i) {
        const SlotId slot = step.inputs[i];
        if (slot == kNoSlot || program.slots[slot].weight >= 0) continue;
        Life& life = lives[slot];
        if (life.maker == &stage) continue;
        if (life.last_reader != &stage) {
          life = {life.maker, &stage, stage.inputs.size()};
          stage.inputs.push_back({slot});
        }
        stage.inputs[life.position].decides_shapes |=
            ReadsAtBind(step, schedule.runs_at_bind[index], i);
      }
      for (const SlotId slot : step.outputs) lives[slot].maker = &stage;
    }
  }
  for (const SlotId slot : program.outputs) lives[slot].is_given = true;
  for (SlotId slot = 0; slot < std::ssize(lives); ++slot) {
    const Life& life = lives[slot];
    if (life.maker && (life.last_reader || life.is_given)) life.maker->outputs.push_back(slot);
    if (life.is_given) continue;
    if (life.last_reader != nullptr) {
      life.last_reader->releases.push_back(slot);
    } else if (life.maker != nullptr && life.maker->is_dynamic) {
      life.maker->releases.push_back(slot);
    }
  }
}

}  // namespace

Schedule MakeSchedule(const Program& program) {
  Schedule schedule{.runs_at_bind = FindShapeArithmetic(program)};
  schedule.stages = CutIntoStages(program, schedule.runs_at_bind);
  ConnectStages(program, schedule);
  return schedule;
}

}  // namespace kiln
