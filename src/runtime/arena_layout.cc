#include "runtime/arena_layout.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "base/arithmetic.h"
#include "base/memory.h"

namespace kiln {

ArenaLayout LayOutArena(const std::vector<Lifetime>& blocks) {
  const auto size_of = [&](size_t block) { return RoundUp(blocks[block].bytes, kAlignment); };
  std::vector<size_t> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t block) { return blocks[block].first; });
  const auto goes_before = [&](size_t a, size_t b) {
    return std::tuple(size_of(b), blocks[a].first, a) < std::tuple(size_of(a), blocks[b].first, b);
  };

  // One sweep through time finds, for each block, those that meet it and are placed before it.
  ArenaLayout layout{.offsets = std::vector<size_t>(blocks.size())};
  std::vector<std::vector<size_t>> rivals(blocks.size());
  std::vector<size_t> alive;
  for (const size_t block : order) {
    std::erase_if(alive, [&](size_t other) { return blocks[other].last < blocks[block].first; });
    size_t live_bytes = size_of(block);
    for (const size_t other : alive) {
      live_bytes += size_of(other);
      goes_before(other, block) ? rivals[block].push_back(other) : rivals[other].push_back(block);
    }
    layout.peak_live_bytes = std::max(layout.peak_live_bytes, live_bytes);
    alive.push_back(block);
  }

  std::ranges::sort(order, goes_before);
  for (const size_t block : order) {
    std::ranges::sort(rivals[block], {}, [&](size_t other) { return layout.offsets[other]; });
    size_t top = 0;
    size_t best_gap = std::numeric_limits<size_t>::max();
    size_t& offset = layout.offsets[block];
    for (const size_t other : rivals[block]) {
      const size_t start = layout.offsets[other];
      if (start >= top + size_of(block) && start - top < best_gap) {
        best_gap = start - top;
        offset = top;
      }
      top = std::max(top, start + size_of(other));
    }
    if (best_gap == std::numeric_limits<size_t>::max()) offset = top;
    layout.bytes = std::max(layout.bytes, offset + size_of(block));
  }
  return layout;
}

}  // namespace kiln
