#include "graph/graph_pass.h"

#include <algorithm>

#include "api/ge/handles.h"
#include "frontends/ge/graph_form.h"

namespace kiln::api {
namespace {

Node& NodeBehind(const ge::NodePtr& pointer) { return NodeOf(pointer ? *pointer : ge::GNode()); }

void ListGraphs(Graph& graph, std::vector<std::shared_ptr<Graph>>& list) {
  for (const Node* node : graph.nodes()) {
    for (const auto& subgraph : node->subgraphs()) ListGraphs(*list.emplace_back(subgraph), list);
  }
}

}  // namespace
}  // namespace kiln::api

namespace ge {

namespace api = kiln::api;

ComputeGraphPtr GraphUtils::GetComputeGraph(const Graph& graph) {
  return graph.IsValid() ? std::make_shared<Graph>(graph) : nullptr;
}

Graph GraphUtils::CreateGraphFromComputeGraph(const ComputeGraphPtr& graph) {
  return graph ? *graph : Graph();
}

GraphPtr GraphUtils::CreateGraphPtrFromComputeGraph(const ComputeGraphPtr& graph) {
  return graph ? std::make_shared<Graph>(*graph) : nullptr;
}

graphStatus GraphUtils::ReplaceNode(const NodePtr& old_node, const NodePtr& new_node) {
  return api::Guarded("GraphUtils::ReplaceNode", [&] {
    kiln::Node &from = api::NodeBehind(old_node), &to = api::NodeBehind(new_node);
    kiln::Graph& graph = from.graph();
    if (&from == &to || &graph != &to.graph() || to.output_count() < from.output_count()) {
      kiln::Fail("{} cannot take the place of {}", Describe(to), Describe(from));
    }
    if (graph.outputs().empty()) {
      // Nothing reads the new node yet, which does not make it an output.
      auto outputs = kiln::ascend::EffectiveOutputs(graph);
      std::erase_if(outputs, [&](const auto& output) { return &output.value->producer() == &to; });
      graph.SetOutputs(outputs);
    }
    for (kiln::Value* value : from.outputs()) graph.ReplaceUses(*value, *to.output(value->index()));
    for (kiln::Node* before : from.control_inputs()) to.AddControlInput(*before);
    for (kiln::Node* after : from.control_outputs()) after->AddControlInput(to);
    graph.RemoveNode(from);
  });
}

void GraphPass::RecordOriginalNames(std::vector<NodePtr> sources, const NodePtr& node) {
  api::Guarded("GraphPass::RecordOriginalNames", [&] {
    const std::string key(kiln::ascend::kOriginsAttribute);
    std::vector<std::string> names(sources.empty() ? 1 : 0);
    for (const NodePtr& pointer : sources) {
      const kiln::Node& source = api::NodeBehind(pointer);
      const auto* own = source.source()->Find<std::vector<std::string>>(key);
      std::ranges::copy(own != nullptr && !own->empty() ? *own : std::vector{source.name},
                        std::back_inserter(names));
    }
    api::NodeBehind(node).source()->attributes[key] = std::move(names);
  });
}

bool GraphPass::IsConstNode(const NodePtr& node) {
  return api::GuardedValue("GraphPass::IsConstNode",
                           [&] { return kiln::ascend::IsConstant(api::NodeBehind(node)); });
}

Status PassManager::AddPass(const std::string& name, GraphPass* pass) {
  return api::Guarded("PassManager::AddPass", [&] {
    if (pass == nullptr) throw api::StatusError(PARAM_INVALID, "expected a pass, found null");
    passes_.emplace_back(name, pass);
  });
}

Status PassManager::Run(const ComputeGraphPtr& graph) {
  return api::Guarded("PassManager::Run", [&] {
    if (!graph) throw api::StatusError(PARAM_INVALID, "expected a graph, found null");
    Status result = NOT_CHANGED;
    for (const auto& named : passes_) {
      const auto check = [&](Status status) {
        if (status == SUCCESS || status == NOT_CHANGED) return status;
        throw api::StatusError(status, fmt::format("the pass {} failed with status {}",
                                                   kiln::Quoted(named.first), status));
      };
      if (check(named.second->Run(graph)) == SUCCESS) result = SUCCESS;
      std::vector<std::shared_ptr<kiln::Graph>> subgraphs;
      api::ListGraphs(api::GraphOf(*graph), subgraphs);
      for (const auto& subgraph : subgraphs) {
        check(named.second->ClearStatus());
        if (check(named.second->Run(std::make_shared<Graph>(api::HandleOf(subgraph)))) == SUCCESS)
          result = SUCCESS;
      }
    }
    return result;
  });
}

}  // namespace ge
