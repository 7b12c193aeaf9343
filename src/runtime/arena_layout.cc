#include "runtime/arena_layout.h"

#include <algorithm>
#include <limits>
#include <map>
#include <memory_resource>
#include <numeric>

#include "base/arithmetic.h"
#include "base/memory.h"

namespace kiln {
namespace {

/// Past this many pairs of blocks that meet in time, comparing them would take longer than a run.
constexpr size_t kMostRivals = size_t{1} << 22;

/// For very wide graphs: a block takes the smallest freed one that holds it, and never a part of
/// one. `order` is by first use.
ArenaLayout ReuseWholeBlocks(const std::vector<Lifetime>& blocks,
                             const std::vector<size_t>& order) {
  struct Lease {
    size_t offset, room, bytes;
  };
  ArenaLayout layout{.offsets = std::vector<size_t>(blocks.size())};
  std::multimap<size_t, Lease> by_last_use;
  std::multimap<size_t, size_t> free_by_room;
  size_t live_bytes = 0;
  for (const size_t block : order) {
    while (!by_last_use.empty() && by_last_use.begin()->first < blocks[block].first) {
      const Lease ended = by_last_use.extract(by_last_use.begin()).mapped();
      free_by_room.emplace(ended.room, ended.offset);
      live_bytes -= ended.bytes;
    }
    const size_t bytes = RoundUp(blocks[block].bytes, kAlignment);
    Lease lease{layout.bytes, bytes, bytes};
    if (const auto freed = free_by_room.lower_bound(bytes); freed != free_by_room.end()) {
      lease = {freed->second, freed->first, bytes};
      free_by_room.erase(freed);
    }
    layout.offsets[block] = lease.offset;
    layout.bytes = std::max(layout.bytes, lease.offset + lease.room);
    layout.peak_live_bytes = std::max(layout.peak_live_bytes, live_bytes += bytes);
    by_last_use.emplace(blocks[block].last, lease);
  }
  return layout;
}

}  // namespace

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
  std::pmr::monotonic_buffer_resource lists;
  std::pmr::vector<std::pmr::vector<size_t>> rivals(blocks.size(), &lists);
  std::vector<size_t> alive;
  size_t pairs = 0;
  for (const size_t block : order) {
    std::erase_if(alive, [&](size_t other) { return blocks[other].last < blocks[block].first; });
    pairs += alive.size();
    if (pairs > kMostRivals) return ReuseWholeBlocks(blocks, order);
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
