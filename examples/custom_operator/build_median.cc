// Declares the operator Median and compiles a graph with it into median.om. Its kernel must lie
// below $ASCEND_OPP_PATH/op_proto/custom.

#include "all_ops.h"
#include "ge/ge_ir_build.h"

namespace ge {

REG_OP(Median)
    .INPUT(x, TensorType({DT_FLOAT}))
    .OUTPUT(y, TensorType({DT_FLOAT}))
    .ATTR(upper, Bool, false)
    .OP_END_FACTORY_REG(Median);

IMPLEMT_VERIFIER(Median, VerifyMedian) {
  return op.get_input_desc_x().GetShape().GetDimNum() == 2 ? GRAPH_SUCCESS : GRAPH_FAILED;
}
VERIFY_FUNC_REG(Median, VerifyMedian);

}  // namespace ge

int main() {
  ge::op::Data x("x");
  x.update_input_desc_x(ge::TensorDesc(ge::Shape({ge::UNKNOWN_DIM, 4})));
  const auto median =
      ge::op::Median("median").set_input_x(ge::op::Abs().set_input_x(x)).set_attr_upper(true);
  ge::Graph graph("median");
  graph.SetInputs({x}).SetOutputs({median});

  const std::map<std::string, std::string> options;
  ge::ModelBufferData model;
  if (ge::aclgrphBuildModel(graph, options, model) != ge::GRAPH_SUCCESS) return 1;
  return ge::aclgrphSaveModel("median", model) == ge::GRAPH_SUCCESS ? 0 : 1;
}
