#include "frontends/ge/viewer_graph.h"

#include "frontends/ge/graph_form.h"
#include "frontends/ge/model_def.h"

namespace kiln {

std::string SerializeForViewers(const Graph& core_graph) {
  auto model = ascend::ToModelDef(*ascend::CopyInGeForm(core_graph), ascend::Weights::kDrop);
  model.set_name(core_graph.name);
  for (auto& graph : *model.mutable_graph()) {
    for (auto& op : *graph.mutable_op()) {
      // What only serves to load a graph again would clutter the view.
      auto& attributes = *op.mutable_attr();
      for (auto entry = attributes.begin(); entry != attributes.end();) {
        const bool is_note =
            entry->first.starts_with('_') && entry->first != ascend::kOriginsAttribute;
        entry = is_note ? attributes.erase(entry) : std::next(entry);
      }
    }
  }
  return ascend::Serialize(model);
}

}  // namespace kiln
