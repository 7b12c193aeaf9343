#include "compiler/options.h"

#include <algorithm>
#include <charconv>

namespace kiln {
namespace {

int64_t ParseLength(std::string_view text) {
  int64_t length = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), length);
  if (error != std::errc() || end != text.data() + text.size() || (length < 1 && length != -1)) {
    Fail("expected a positive integer or -1 as a length, found {}", Quoted(text));
  }
  return length;
}

void ParseInputShapes(std::string_view value, BuildOptions& options) {
  for (const std::string_view entry : SplitList(value, ';')) {
    // Names may hold colons themselves, as in onnx::Reshape_0.
    const size_t colon = entry.rfind(':');
    if (colon == std::string_view::npos) Fail("expected NAME:D,D,..., found {}", Quoted(entry));
    InputShape shape{.name = std::string(Trim(entry.substr(0, colon)))};
    std::string_view list = Trim(entry.substr(colon + 1));
    if (list.starts_with('[') && list.ends_with(']')) list = list.substr(1, list.size() - 2);
    for (const std::string_view length : SplitList(list, ','))
      shape.dims.push_back(ParseLength(length));
    if (shape.dims.empty() || shape.dims.size() > Shape::kMaxRank) {
      Fail("expected 1 to {} lengths for {}, found {}", Shape::kMaxRank, Quoted(shape.name),
           shape.dims.size());
    }
    if (std::ranges::count(options.input_shapes, shape.name, &InputShape::name) > 0) {
      Fail("the input {} is given twice", Quoted(shape.name));
    }
    options.input_shapes.push_back(std::move(shape));
  }
}

void ParseOutNodes(std::string_view value, BuildOptions& options) {
  for (const std::string_view entry : SplitList(value, ';')) {
    if (entry.empty()) Fail("expected NODE:INDEX or a tensor's name, found an empty entry");
    options.out_nodes.emplace_back(entry);
  }
}

constexpr OptionSpec kOptions[] = {
    {"input_shape", "NAME:D,D,...;...",
     "Fixes the shapes of inputs. A length of -1 is taken from each run. Inputs that are not "
     "listed "
     "keep the model's shape.",
     ParseInputShapes},
    {"out_nodes", "NODE:INDEX;...",
     "Replaces the model's outputs, by node and output number or by tensor name. Nodes that they "
     "do "
     "not need are dropped.",
     ParseOutNodes},
};

}  // namespace

std::span<const OptionSpec> OptionTable() { return kOptions; }

BuildOptions ParseOptions(const BuildOptionMap& given) {
  BuildOptions options;
  for (const auto& [name, value] : given) {
    const auto* spec = std::ranges::find(kOptions, name, &OptionSpec::name);
    if (spec == std::end(kOptions)) {
      std::vector<std::string_view> names;
      for (const OptionSpec& known : kOptions) names.push_back(known.name);
      Fail("there is no option {}; the options are: {}", Quoted(name), Join(names));
    }
    if (Trim(value).empty()) continue;
    WithContext([&] { return fmt::format("option {}={}", name, Quoted(value)); },
                [&] { spec->parse(value, options); });
    options.given.emplace(name, value);
  }
  return options;
}

}  // namespace kiln
