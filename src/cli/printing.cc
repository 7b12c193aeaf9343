#include "cli/printing.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "ops/elements.h"

namespace kiln::cli {

std::string Counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string DescribeDatum(const Datum& datum) {
  if (datum.is_sequence()) return fmt::format("a sequence of {}", datum.sequence().size());
  return datum.is_tensor() ? ToString(datum.tensor()) : "nothing";
}

std::string DescribeElement(const Tensor& tensor, int64_t index) {
  if (tensor.dtype() == DType::kString) return Quoted(tensor.data<std::string_view>()[index]);
  if (tensor.dtype() == DType::kBool) return tensor.data<uint8_t>()[index] ? "true" : "false";
  std::string text;
  VisitWide(tensor.dtype(), [&](auto value) {
    LoadRow(tensor, index, 1, 1, &value);
    text = IsFloat(tensor.dtype()) ? fmt::format("{:.7g}", static_cast<double>(value))
                                   : fmt::format("{}", value);
  });
  return text;
}

std::string Title(const Step& step) {
  constexpr size_t kMostNames = 3;
  const std::span origins(step.origins);
  if (origins.empty()) return step.name;
  if (origins.size() <= kMostNames) return Join(origins, " + ");
  return fmt::format("{} + {} more + {}", origins.front(), origins.size() - 2, origins.back());
}

std::vector<std::string> ResultTypes(const Program& program, const Step& step) {
  std::vector<std::string> types;
  for (const SlotId slot : step.outputs) {
    types.push_back(ToString(program.slots[slot].info));
  }
  return types;
}

void PrintField(std::string_view label, std::string_view text) {
  fmt::print("{:14}{}\n", label, text);
}

void PrintPorts(const Model& model) {
  size_t width = 0;
  for (const auto* ports : {&model.inputs(), &model.outputs()}) {
    for (const PortInfo& port : *ports) width = std::max(width, port.name.size());
  }
  const auto print = [&](std::string_view label, const PortInfo& port) {
    PrintField(label, fmt::format("{:{}}  {}", port.name, width, port));
  };
  for (const PortInfo& port : model.inputs()) print("input", port);
  for (const PortInfo& port : model.outputs()) print("output", port);
}

}  // namespace kiln::cli
