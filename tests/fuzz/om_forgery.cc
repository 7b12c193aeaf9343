#include "fuzz/om_forgery.h"

#include <cstring>

#include "base/arithmetic.h"
#include "base/hash.h"
#include "base/memory.h"
#include "model/om_layout.h"
#include "model/plan_codec.h"

namespace kiln::fuzz {
namespace {

void Reseal(std::span<std::byte> file) {
  if (file.size() < sizeof(om::Front)) return;
  auto& front = *reinterpret_cast<om::Front*>(file.data());
  front.header.bytes_after_header = file.size() - sizeof(om::Header);
  const std::span<std::byte> body = file.subspan(sizeof(om::Front));
  const auto [type, offset, bytes] = front.plan;
  if (offset % 8 != 0 || offset > body.size() || bytes > body.size() - offset) return;
  if (bytes < sizeof(om::PlanHeader)) return;
  auto& header = *reinterpret_cast<om::PlanHeader*>(&body[offset]);
  header.front_checksum = Checksum(file.first(sizeof(om::Front) + offset));
  header.plan_checksum = Checksum(body.subspan(offset, bytes).subspan(sizeof(om::PlanHeader)));
}

}  // namespace

std::string ForgeOm(const Plan& plan) {
  WeightArea area{.offset = 1};
  std::string weights;
  for (const Tensor& weight : plan.weights) {
    weights.resize(RoundUp(weights.size(), kAlignment));
    area.weight_offsets.push_back(weights.size());
    if (weight.dtype() != DType::kString) weights.append(weight.data<char>(), weight.bytes());
  }
  area.bytes = weights.size();
  area.checksums.resize(CeilDiv(area.bytes, WeightArea::kBlockBytes));
  constexpr size_t kFixed = sizeof(om::Front) + sizeof(om::PlanHeader);
  area.offset = RoundUp(kFixed + EncodePlan(plan, area).size(), kAlignment);
  const std::string encoded = EncodePlan(plan, area);

  om::Front front;
  om::PlanHeader header;
  om::kMagic.copy(front.header.magic, sizeof(front.header.magic));
  om::kMark.copy(front.header.producer_mark, sizeof(front.header.producer_mark));
  om::kPlanMagic.copy(header.magic, sizeof(header.magic));
  front.plan.bytes = sizeof(header) + encoded.size();
  std::string file(area.offset, '\0');
  std::memcpy(file.data(), &front, sizeof(front));
  std::memcpy(&file[sizeof(front)], &header, sizeof(header));
  encoded.copy(&file[kFixed], encoded.size());
  return file + weights;
}

Model LoadResealed(std::string_view file) {
  const auto copy = AllocatePages(file.size());
  std::ranges::copy(AsBytes(file), copy.get());
  Reseal({copy.get(), file.size()});
  return Model::FromMemory({copy.get(), file.size()}, copy, {.verify_weights = false});
}

}  // namespace kiln::fuzz
