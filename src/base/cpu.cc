#include "base/cpu.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <string>
#include <thread>

#include "base/arithmetic.h"

namespace kiln {
namespace {

#if defined(__x86_64__)
constexpr uint64_t kFlushBits = 0x8040;  // FTZ and DAZ.
#elif defined(__aarch64__)
constexpr uint64_t kFlushBits = uint64_t{1} << 24;  // FZ.
#else
constexpr uint64_t kFlushBits = 0;
#endif

constexpr int64_t kNoQuota = std::numeric_limits<int>::max();

/// With no limit, the quota reads "max" or -1.
int64_t CpusOfQuota(std::istream& quota_text, std::istream& period_text) {
  int64_t quota = 0;
  int64_t period = 0;
  quota_text >> quota;
  period_text >> period;
  return quota > 0 && period > 0 ? CeilDiv(quota, period) : kNoQuota;
}

int64_t CgroupCpuLimit() {
  std::ifstream quota("/sys/fs/cgroup/cpu/cpu.cfs_quota_us");
  std::ifstream period("/sys/fs/cgroup/cpu/cpu.cfs_period_us");
  int64_t limit = CpusOfQuota(quota, period);

  // In version 2, every group from ours up to the root may set a quota.
  std::string group;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (line.starts_with("0::/")) group = line.substr(3);
  }
  for (;; group.erase(group.rfind('/'))) {
    std::ifstream both("/sys/fs/cgroup" + group + "/cpu.max");
    limit = std::min(limit, CpusOfQuota(both, both));
    if (group.empty()) return limit;
  }
}

}  // namespace

int UsableCpuCount() {
  cpu_set_t mask;
  const int64_t cpus = sched_getaffinity(0, sizeof(mask), &mask) == 0
                           ? CPU_COUNT(&mask)
                           : static_cast<int>(std::thread::hardware_concurrency());
  return static_cast<int>(std::max<int64_t>(1, std::min(cpus, CgroupCpuLimit())));
}

uint64_t FloatMode() {
  uint64_t mode = 0;
#if defined(__x86_64__)
  constexpr uint32_t kStatusFlags = 0x3f;
  mode = __builtin_ia32_stmxcsr() & ~kStatusFlags;
#elif defined(__aarch64__)
  asm volatile("mrs %0, fpcr" : "=r"(mode));
#endif
  return mode;
}

void SetFloatMode([[maybe_unused]] uint64_t mode) {
#if defined(__x86_64__)
  __builtin_ia32_ldmxcsr(static_cast<uint32_t>(mode));
#elif defined(__aarch64__)
  asm volatile("msr fpcr, %0" : : "r"(mode));
#endif
}

ScopedFlushDenormals::ScopedFlushDenormals() : saved_(FloatMode()) {
  SetFloatMode(saved_ | kFlushBits);
}

}  // namespace kiln
