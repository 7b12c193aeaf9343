// A pass that turns Mul(x, x) into Square(x), in the graph and in its subgraphs.
//
//   kiln build model.air --plugin libsquare_pass.so

#include "elewise_calculation_ops.h"
#include "graph/graph_pass.h"
#include "register/register_pass.h"

namespace {

std::string NameOf(const ge::GNode& node) {
  ge::AscendString name;
  return node.GetName(name) == ge::GRAPH_SUCCESS ? name.GetString() : "";
}

class SquarePass : public ge::GraphPass {
 public:
  ge::Status Run(ge::ComputeGraphPtr graph) override {
    ge::Status result = ge::NOT_CHANGED;
    for (const ge::GNode& node : graph->GetDirectNode()) {
      ge::AscendString type;
      if (node.GetType(type) != ge::GRAPH_SUCCESS || type != "Mul") continue;
      const auto a = node.GetInDataNodesAndPortIndexs(0), b = node.GetInDataNodesAndPortIndexs(1);
      if (!a.first || !b.first || NameOf(*a.first) != NameOf(*b.first) || a.second != b.second)
        continue;

      const auto product = std::make_shared<ge::GNode>(node);
      const auto square =
          std::make_shared<ge::GNode>(graph->AddNodeByOp(ge::op::Square(NameOf(node) + "_square")));
      RecordOriginalNames({product}, square);
      if (graph->AddDataEdge(*a.first, a.second, *square, 0) != ge::GRAPH_SUCCESS ||
          ge::GraphUtils::ReplaceNode(product, square) != ge::GRAPH_SUCCESS) {
        return ge::FAILED;
      }
      result = ge::SUCCESS;
    }
    return result;
  }
};

ge::Status RunSquarePass(ge::GraphPtr& graph) {
  ge::PassManager manager;
  manager.AddPass("Square", new SquarePass);
  const ge::Status status = manager.Run(graph);
  return status == ge::NOT_CHANGED ? ge::SUCCESS : status;
}

}  // namespace

REGISTER_CUSTOM_PASS("Square").Priority(1).CustomPassFn(RunSquarePass);
