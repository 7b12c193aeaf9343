#pragma once

#include <cstddef>
#include <vector>

namespace kiln {

/// Memory that is needed from step `first` to step `last`, both included.
struct Lifetime {
  size_t bytes = 0;
  size_t first = 0;
  size_t last = 0;
};

struct ArenaLayout {
  std::vector<Lifetime> blocks;
  /// One for each block, aligned to `kAlignment`.
  std::vector<size_t> offsets;
  size_t bytes = 0;
  /// The most bytes alive at one step: no layout can be smaller.
  size_t peak_live_bytes = 0;
};

/// Takes the largest blocks first, and puts each in the smallest gap among those alive with it.
ArenaLayout LayOutArena(const std::vector<Lifetime>& blocks);

}  // namespace kiln
