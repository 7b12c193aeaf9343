// Teaches the ONNX parser the operator AddN, as a chain of additions.
//
//   kiln build model.onnx --plugin libadd_n_plugin.so

#include "array_ops.h"
#include "elewise_calculation_ops.h"
#include "register/register.h"

namespace domi {
namespace {

const char kOrigin[] = "ai.onnx::11::AddN";

Status ParseAddN(const ge::Operator&, ge::Operator& call) {
  call.SetAttr("original_type", kOrigin);
  return SUCCESS;
}

Status ExpandAddN(const ge::Operator& call, ge::Graph& graph) {
  std::vector<ge::Operator> terms;
  for (size_t i = 0; i < call.GetInputsSize(); ++i)
    terms.push_back(ge::op::Data().set_attr_index(i));
  if (terms.empty()) return FAILED;
  ge::Operator sum = terms[0];
  for (size_t i = 1; i < terms.size(); ++i)
    sum = ge::op::Add().set_input_x1(sum).set_input_x2(terms[i]);
  graph.SetInputs(terms).SetOutputs({sum});
  return SUCCESS;
}

}  // namespace

REGISTER_CUSTOM_OP("PartitionedCall")
    .FrameworkType(ONNX)
    .OriginOpType(kOrigin)
    .ParseParamsByOperatorFn(ParseAddN)
    .ParseOpToGraphFn(ExpandAddN);

}  // namespace domi
