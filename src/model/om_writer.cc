#include <algorithm>
#include <map>

#include "base/arithmetic.h"
#include "base/hash.h"
#include "base/memory.h"
#include "model/om_file.h"
#include "model/om_layout.h"
#include "model/plan_codec.h"

namespace kiln {
namespace {

/// Appends weights to the area a block at a time, and checksums each block as it goes out.
class AreaWriter {
 public:
  AreaWriter(ByteSink& sink, uint64_t offset) : sink_(sink), area_{.offset = offset} {}

  void Add(Bytes weight) {
    const auto [known, is_new] =
        offsets_.try_emplace(FingerprintOf(weight), RoundUp(size(), kAlignment));
    area_.weight_offsets.push_back(known->second);
    if (!is_new) return;
    constexpr std::byte kPadding[kAlignment] = {};
    Append(Bytes(kPadding).first(known->second - size()));
    Append(weight);
  }

  WeightArea Finish() {
    if (!block_.empty()) Flush();
    return std::move(area_);
  }

 private:
  uint64_t size() const { return area_.bytes + block_.size(); }

  void Append(Bytes bytes) {
    while (!bytes.empty()) {
      const Bytes part =
          bytes.first(std::min(bytes.size(), WeightArea::kBlockBytes - block_.size()));
      block_.insert(block_.end(), part.begin(), part.end());
      bytes = bytes.subspan(part.size());
      if (block_.size() == WeightArea::kBlockBytes) Flush();
    }
  }

  void Flush() {
    sink_.WriteAt(area_.offset + area_.bytes, block_);
    area_.checksums.push_back(Checksum(block_));
    area_.bytes += block_.size();
    block_.clear();
  }

  ByteSink& sink_;
  WeightArea area_;
  std::vector<std::byte> block_;
  std::map<Fingerprint, uint64_t> offsets_;
};

/// The plan comes first in the file but is known last, so it gets the room that it would need if no
/// two weights were equal.
uint64_t ChooseAreaOffset(const Plan& plan, uint64_t plan_offset) {
  WeightArea largest{.offset = 1, .bytes = 1};
  for (const Tensor& weight : plan.weights) largest.bytes += RoundUp(weight.bytes(), kAlignment);
  largest.checksums.resize(CeilDiv(largest.bytes, WeightArea::kBlockBytes));
  largest.weight_offsets.resize(plan.weights.size());
  // 64 KiB suits every page size. From a huge page's edge, the page cache can map huge pages.
  constexpr uint64_t kLargeArea = uint64_t{64} << 20;
  const uint64_t edge = largest.bytes >= kLargeArea ? WeightArea::kBlockBytes : uint64_t{1} << 16;
  return RoundUp(plan_offset + EncodePlan(plan, largest).size() + kAlignment, edge);
}

om::Header MakeHeader(const Plan& plan, uint64_t file_bytes) {
  om::Header header{.bytes_after_header = file_bytes - sizeof(om::Header)};
  om::kMagic.copy(header.magic, sizeof(header.magic));
  om::kMark.copy(header.producer_mark, sizeof(header.producer_mark));
  plan.name.copy(header.name, sizeof(header.name) - 1);
  const Program& main = plan.programs[0];
  header.has_dynamic_shapes = std::ranges::any_of(main.inputs, [&](SlotId slot) {
    const PortInfo& info = main.slots[slot].info;
    return !info.has_rank || std::ranges::count(info.axes, -1, &AxisInfo::size) > 0;
  });
  return header;
}

template <typename T>
Bytes RawBytes(const T& value) {
  return std::as_bytes(std::span(&value, 1));
}

/// Writes all that comes before the plan, and gives its checksum.
uint64_t WriteFront(const om::Front& front, std::string_view viewer_graph, uint64_t plan_start,
                    ByteSink& sink) {
  std::vector<std::byte> bytes(plan_start);
  std::ranges::copy(AsBytes(viewer_graph), std::ranges::copy(RawBytes(front), bytes.begin()).out);
  sink.WriteAt(0, bytes);
  return Checksum(bytes);
}

}  // namespace

uint64_t WriteOm(const Plan& plan, const std::function<Tensor(size_t)>& load_weight,
                 std::string_view viewer_graph, ByteSink& sink) {
  VerifyPlan(plan);
  const uint64_t plan_start = RoundUp(sizeof(om::Front) + viewer_graph.size(), kAlignment);
  AreaWriter writer(sink, ChooseAreaOffset(plan, plan_start + sizeof(om::PlanHeader)));
  for (size_t i = 0; i < plan.weights.size(); ++i) {
    const Tensor weight = plan.weights[i].dtype() == DType::kString ? Tensor() : load_weight(i);
    writer.Add({weight.data<const std::byte>(), weight.bytes()});
  }
  const WeightArea area = writer.Finish();
  const std::string encoded = EncodePlan(plan, area);

  om::Front front{.header = MakeHeader(plan, area.offset + area.bytes)};
  front.viewer_graph.bytes = viewer_graph.size();
  front.plan.offset = plan_start - sizeof(om::Front);
  front.plan.bytes = sizeof(om::PlanHeader) + encoded.size();
  om::PlanHeader plan_header{.front_checksum = WriteFront(front, viewer_graph, plan_start, sink),
                             .plan_checksum = Checksum(AsBytes(encoded))};
  om::kPlanMagic.copy(plan_header.magic, sizeof(plan_header.magic));

  // Part by part, since the plan of a large graph takes tens of megabytes.
  const uint64_t plan_end = plan_start + front.plan.bytes;
  KILN_CHECK(plan_end <= area.offset);
  sink.WriteAt(plan_start, RawBytes(plan_header));
  sink.WriteAt(plan_start + sizeof(plan_header), AsBytes(encoded));
  sink.WriteAt(plan_end, std::vector<std::byte>(area.offset - plan_end));
  return area.offset + area.bytes;
}

}  // namespace kiln
