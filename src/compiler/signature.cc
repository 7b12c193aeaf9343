#include "compiler/signature.h"

#include <algorithm>
#include <charconv>

#include "compiler/option_values.h"

namespace kiln {
namespace {

void ApplyInputShape(const Graph& source, const InputShape& shape, Types& types) {
  std::vector<std::string> names;
  for (const Value* input : source.inputs()) {
    names.push_back(Quoted(input->name.empty() ? input->producer().name : input->name));
  }
  const size_t index = std::ranges::find(names, Quoted(shape.name)) - names.begin();
  if (index == names.size()) {
    Fail("the model has no input {}; its inputs are: {}", Quoted(shape.name), Join(names));
  }
  Type& type = types[index];
  // Hand-built graphs leave the shape empty to mean "not set".
  const bool has_rank = type.rank() > 0;
  if (!type.is_tensor() || (has_rank && type.dims.size() != shape.lengths.size())) {
    Fail("the input {} is {}, which does not take the {} lengths", names[index], type,
         shape.lengths.size());
  }
  type.has_rank = true;
  type.dims.resize(shape.lengths.size(), Dim::Unknown());
  for (size_t axis = 0; axis < shape.lengths.size(); ++axis) {
    Dim& dim = type.dims[axis];
    if (shape.lengths[axis].is_fixed()) {
      dim = shape.lengths[axis].least;
    } else if (dim.is_constant()) {
      dim = Dim::Unknown();
    }
  }
}

/// Null unless `entry` is "node:index" for a node of `source`.
Value* FindNodeOutput(const Graph& source, std::string_view entry) {
  const size_t colon = entry.rfind(':');
  if (colon == std::string_view::npos) return nullptr;
  const std::string_view number = Trim(entry.substr(colon + 1));
  size_t index = 0;
  const auto [end, error] = std::from_chars(number.data(), number.data() + number.size(), index);
  if (error != std::errc() || end != number.data() + number.size()) return nullptr;
  for (const Node* node : source.nodes()) {
    if (node->name != Trim(entry.substr(0, colon))) continue;
    if (index >= node->output_count()) {
      Fail("{} has no output {}: it has {}", Describe(*node), index, node->output_count());
    }
    return node->output(index);
  }
  return nullptr;
}

Value* FindTensor(const Graph& source, std::string_view name) {
  for (const Node* node : source.nodes()) {
    for (Value* value : node->outputs()) {
      if (value->name == name) return value;
    }
  }
  return nullptr;
}

std::vector<GraphOutput> ChooseOutputs(const Graph& source,
                                       const std::vector<OutputChoice>& entries) {
  std::vector<GraphOutput> outputs;
  size_t by_node = 0;
  for (const OutputChoice& choice : entries) {
    const std::string entry = ToString(choice);
    Value* value = FindNodeOutput(source, entry);
    by_node += value != nullptr;
    if (value == nullptr) value = FindTensor(source, entry);
    if (value == nullptr)
      Fail("{} names neither a node's output nor a tensor of the model", Quoted(entry));
    outputs.push_back({value, value->name.empty()
                                  ? fmt::format("{}:{}", value->producer().name, value->index())
                                  : value->name});
  }
  if (by_node != 0 && by_node != entries.size()) {
    Fail("expected all entries as NODE:INDEX or all as tensor names, found both forms");
  }
  return outputs;
}

}  // namespace

Signature SignatureFor(const Graph& source, const BuildOptions& options) {
  Signature signature = Signature::Of(source);
  for (const InputShape& shape : options.input_shapes) {
    WithContext([] { return "option input_shape"; },
                [&] { ApplyInputShape(source, shape, signature.inputs); });
  }
  if (!options.out_nodes.empty()) {
    signature.outputs = WithContext([] { return "option out_nodes"; },
                                    [&] { return ChooseOutputs(source, options.out_nodes); });
  }
  if (signature.outputs.empty()) Fail("the model has no outputs");
  return signature;
}

}  // namespace kiln
