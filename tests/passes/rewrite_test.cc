#include "passes/rewrite_test.h"

#include <cmath>
#include <random>

#include "base/memory.h"
#include "engines/engine.h"
#include "ir/text.h"
#include "ops/elements.h"
#include "ops/shape.h"

namespace kiln {
namespace {

Tensor RandomTensor(DType dtype, const Shape& shape) {
  static std::mt19937 generator;
  std::vector<double> values(shape.elements());
  for (double& value : values) value = IsFloat(dtype) ? generator() * 0x1p-30 - 2 : generator() % 2;
  return MakeTensor(dtype, shape, values);
}

/// For the packed operators, which have no reference evaluation.
std::vector<Datum> ComputeOnCpu(const Operation& operation, const std::vector<Tensor>& inputs) {
  Types types(inputs.size());
  std::vector<Operand> operands;
  std::vector<void*> addresses;
  for (size_t i = 0; i < inputs.size(); ++i) {
    types[i] = Type::Of(inputs[i].dtype(), inputs[i].shape());
    operands.push_back({inputs[i] ? &types[i] : nullptr});
    addresses.push_back(inputs[i].data());
  }
  const Type type = operation.Infer(Operands(operands)).at(0);
  const Tensor result(type.dtype, type.StaticShape().value());
  void* const address = result.data();
  ThreadPool pool(1);
  const Kernel kernel = BindKernel(Engine::kCpu, operation, {inputs, {&result, 1}});
  kernel.run({addresses, {&address, 1}, AllocateBytes(kernel.scratch_bytes).get(), pool});
  return {result};
}

std::vector<Tensor> ComputeOutputs(const Graph& graph, std::map<const Value*, Tensor> values) {
  for (const Node* node : graph.LiveNodes()) {
    if (node->kind() == Node::Kind::kConstant)
      values[node->output()] = node->output()->constant->Load();
    if (node->kind() != Node::Kind::kCore) continue;
    std::vector<Tensor> inputs;
    for (const Value* input : node->inputs()) inputs.push_back(input ? values.at(input) : Tensor());
    const Operation& op = node->operation();
    const std::vector<Datum> results =
        op.can_evaluate() ? op.Compute(inputs) : ComputeOnCpu(op, inputs);
    for (size_t i = 0; i < results.size(); ++i) values[node->output(i)] = results[i].tensor();
  }
  std::vector<Tensor> outputs;
  for (const GraphOutput& output : graph.outputs()) outputs.push_back(values.at(output.value));
  return outputs;
}

void ExpectSameTensor(const Tensor& after, const Tensor& before) {
  ASSERT_EQ(ToString(after), ToString(before));
  const std::vector<double> found = ReadAs<double>(after);
  const std::vector<double> wanted = ReadAs<double>(before);
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (found[i] == wanted[i] || (std::isnan(found[i]) && std::isnan(wanted[i]))) continue;
    ASSERT_NEAR(found[i], wanted[i], 1e-5 * (1 + std::fabs(wanted[i]))) << "element " << i;
  }
}

}  // namespace

Dim RewriteTest::Symbol(int64_t value) {
  Dim symbol = graph.NewSymbol();
  symbols_[*symbol.symbol()] = value;
  return symbol;
}

Value* RewriteTest::Input(const Dims& dims, DType dtype) {
  Shape shape;
  for (const Dim& dim : dims)
    shape.push_back(dim.is_constant() ? dim.value() : symbols_.at(*dim.symbol()));
  Value* input = graph.AddInput(fmt::format("x{}", inputs_.size()), {dtype, dims});
  inputs_[input] = RandomTensor(dtype, shape);
  return input;
}

Value* RewriteTest::Weights(const Shape& shape) {
  return b.AddConstant(RandomTensor(DType::kFloat32, shape));
}

std::string RewriteTest::Rewritten(const Passes& passes, const Values& outputs) {
  std::vector<GraphOutput> named;
  for (Value* output : outputs) named.push_back({output, fmt::format("y{}", named.size())});
  graph.SetOutputs(named);
  graph.RemoveDeadNodes();
  const std::vector<Tensor> before = ComputeOutputs(graph, inputs_);
  context_ = {};
  for (const auto& pass : passes) RunPass(*pass, graph, context_);
  const std::vector<Tensor> after = ComputeOutputs(graph, inputs_);
  SCOPED_TRACE(ToText(graph));
  for (size_t i = 0; i < before.size(); ++i) ExpectSameTensor(after[i], before[i]);

  std::vector<std::string_view> types;
  for (const Node* node : graph.LiveNodes()) {
    if (node->kind() == Node::Kind::kCore && !node->As<ShapeFormula>())
      types.push_back(node->type());
  }
  return Join(types, " ");
}

std::string RewriteTest::Refusal(std::string_view rule) const {
  for (const Remark& remark : context_.remarks) {
    if (remark.rule == rule && !remark.reason.empty()) return remark.reason;
  }
  return {};
}

}  // namespace kiln
