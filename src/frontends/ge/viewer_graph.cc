#include "frontends/ge/viewer_graph.h"

#include <google/protobuf/unknown_field_set.h>

#include "frontends/ge/graph_form.h"
#include "frontends/ge/model_def.h"

namespace kiln {
namespace {

void AddForViewers(ascend::pb::OpDef op, ascend::pb::GraphDef& graph) {
  // What only serves to load a graph again would clutter the view.
  auto& attributes = *op.mutable_attr();
  for (auto entry = attributes.begin(); entry != attributes.end();) {
    const bool is_note = entry->first.starts_with('_') && entry->first != ascend::kOriginsAttribute;
    entry = is_note ? attributes.erase(entry) : std::next(entry);
  }
  // A message takes many times the memory of its bytes, and an unknown field is written as it is.
  const std::string bytes = ascend::Serialize(op);
  ascend::pb::GraphDef::GetReflection()->MutableUnknownFields(&graph)->AddLengthDelimited(
      ascend::pb::GraphDef::kOpFieldNumber, bytes);
}

}  // namespace

std::string SerializeForViewers(const Graph& core_graph) {
  auto model = ascend::ToModelDef(core_graph, ascend::Weights::kDrop, AddForViewers);
  model.set_name(core_graph.name);
  return ascend::Serialize(model);
}

}  // namespace kiln
