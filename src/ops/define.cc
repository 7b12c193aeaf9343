#include "ops/define.h"

namespace kiln::rule {

bool AllRanked(const Operands& inputs) {
  bool all = true;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs.has(i)) continue;
    if (!inputs.type(i).is_tensor())
      Fail("input {} must be a tensor, but is {}", i, inputs.type(i));
    all = all && inputs.type(i).has_rank;
  }
  return all;
}

Types Unranked(DType dtype) {
  if (dtype == DType::kUndefined) Fail("the result has no element type");
  return {Type::Unranked(dtype)};
}

Types Unranked(const std::vector<DType>& dtypes) {
  Types results;
  for (const DType dtype : dtypes) results.push_back(Unranked(dtype)[0]);
  return results;
}

void SetDims(Types& results, Dims dims) {
  KILN_CHECK(results.size() == 1);
  results[0] = {results[0].dtype, std::move(dims)};
}

void SetDims(Types& results, std::optional<Dims> dims) {
  if (dims) SetDims(results, std::move(*dims));
}

void SetDims(Types& results, std::vector<Dims> dims) {
  KILN_CHECK(results.size() == dims.size());
  for (size_t i = 0; i < dims.size(); ++i) results[i] = {results[i].dtype, std::move(dims[i])};
}

}  // namespace kiln::rule
