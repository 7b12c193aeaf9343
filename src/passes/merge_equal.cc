#include <unordered_map>

#include "base/hash.h"
#include "passes/simplify.h"

namespace kiln {
namespace {

std::string ConstantKey(const Constant& constant) {
  const Tensor* tensor = constant.loaded();
  // Comparing recipes would mean following them. The file stores equal bytes once in any case.
  if (tensor == nullptr || tensor->dtype() == DType::kString) {
    return fmt::format("{}", constant.identity());
  }
  const auto [high, low] = FingerprintOf({tensor->data<const std::byte>(), tensor->bytes()});
  return fmt::format("{} {} {}", *tensor, high, low);
}

/// Equal for nodes that give equal results. Empty for one that must stay as it is.
std::string NodeKey(const Node& node) {
  if (node.kind() == Node::Kind::kConstant) return ConstantKey(*node.output()->constant);
  if (node.kind() != Node::Kind::kCore || node.operation().traits().is_random ||
      !node.subgraphs().empty()) {
    return {};
  }
  std::string key = ToString(node.operation());
  for (const Value* input : node.inputs()) {
    key += input != nullptr ? fmt::format(" {}.{}", input->producer().id(), input->index()) : " _";
  }
  return key;
}

class MergeEqualNodes final : public GraphPass {
 public:
  std::string_view name() const override { return "merge-equal-nodes"; }

  bool Run(Graph& graph, PassContext&) const override {
    std::unordered_map<std::string, Node*> first_with_key;
    bool changed = false;
    for (Node* node : graph.LiveNodes()) {
      const std::string key = NodeKey(*node);
      if (key.empty()) continue;
      Node* first = first_with_key.try_emplace(key, node).first->second;
      if (first == node) continue;
      for (Value* output : node->outputs())
        graph.ReplaceUses(*output, *first->output(output->index()));
      if (node->origins != first->origins) {
        first->origins.insert(first->origins.end(), node->origins.begin(), node->origins.end());
      }
      changed = true;
    }
    return changed;
  }
};

}  // namespace

std::shared_ptr<const GraphPass> MergeEqualNodesPass() {
  return std::make_shared<MergeEqualNodes>();
}

}  // namespace kiln
