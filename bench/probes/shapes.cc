#include <algorithm>
#include <random>
#include <vector>

#include "base/format.h"
#include "base/text.h"
#include "cli/measure.h"
#include "kiln/runtime.h"
#include "probes/probes.h"

namespace kiln::probes {
namespace {

double TimeRun(const Session& session, const Shape& shape) {
  const Tensor ones(DType::kInt64, shape);
  std::ranges::fill(ones.values<int64_t>(), 1);
  const std::vector<Datum> inputs(session.model().inputs().size(), ones);
  std::vector<Datum> outputs(session.model().outputs().size());
  const cli::Stopwatch watch;
  session.Run(inputs, outputs);
  return watch.ms();
}

/// The shapes of the fewest tokens. The largest is first, so that the arena has its full size from
/// the start, and the rest are in no order.
std::vector<Shape> DistinctShapes(size_t count) {
  constexpr int64_t kLongest = 512;
  std::vector<Shape> shapes;
  for (int64_t tokens = 1; shapes.size() < count; ++tokens) {
    for (int64_t length = 1; length <= std::min(tokens, kLongest); ++length) {
      if (tokens % length == 0) shapes.push_back({tokens / length, length});
    }
  }
  shapes.resize(count - 1);
  std::ranges::shuffle(shapes, std::minstd_rand());
  shapes.insert(shapes.begin(), {2, kLongest});
  return shapes;
}

}  // namespace

std::string MeasureNewShape(const std::string& path) {
  const Session session(Model::Load(path));
  TimeRun(session, {4, 32});
  // Short inputs keep the spread between runs below the difference that is wanted.
  std::vector<double> added;
  for (int64_t batch = 1; batch <= 3; ++batch) {
    for (int64_t length = 2; length <= 24; ++length) {
      const double first = TimeRun(session, {batch, length});
      added.push_back(first - TimeRun(session, {batch, length}));
    }
  }
  return fmt::format(R"({{"added_ms": {}}})", cli::Quantile(added, 0.5));
}

std::string MeasureManyShapes(const std::string& path) {
  const Session session(Model::Load(path));
  std::vector<std::string> readings;
  size_t done = 0;
  for (const Shape& shape : DistinctShapes(5000)) {
    TimeRun(session, shape);
    if (++done != 500 && done % 2500 != 0) continue;
    readings.push_back(fmt::format(R"("{}": {})", done, cli::ProcessMemory::Now().private_bytes));
  }
  return fmt::format("{{{}}}", Join(readings));
}

}  // namespace kiln::probes
