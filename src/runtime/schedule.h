#pragma once

#include <vector>

#include "model/plan.h"

namespace kiln {

/// Steps [begin, end) of a program: either one dynamic step, or a segment, whose shapes all follow
/// from what is known when it starts.
struct Stage {
  struct Input {
    SlotId slot;
    /// A shape rule reads its contents, so they are part of a binding's key.
    bool decides_shapes = false;
  };

  size_t begin = 0;
  size_t end = 0;
  bool is_dynamic = false;
  /// What it reads that is neither a weight nor made inside it.
  std::vector<Input> inputs;
  /// What it makes that a later stage reads, or that the program gives.
  std::vector<SlotId> outputs;
  /// What nothing needs once it has run.
  std::vector<SlotId> releases;
};

/// A program cut into stages. It is derived at load, so the file cannot get it wrong.
struct Schedule {
  std::vector<Stage> stages;
  /// For each step: it is shape arithmetic, which is done once per binding instead of in each run.
  std::vector<bool> runs_at_bind;
};

Schedule MakeSchedule(const Program& program);

}  // namespace kiln
