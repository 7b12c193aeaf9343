#pragma once

#include <vector>

#include "base/chain.h"
#include "ops/operation.h"

namespace kiln {

/// Several element-wise operators in one pass. Inputs are read as f32 and broadcast as in numpy.
struct Chain {
  static constexpr std::string_view kType = "Chain";
  std::vector<ChainLink> links;
  /// Whether the result is bool and not f32.
  bool gives_truth = false;
  KILN_FIELDS(links, gives_truth)

  DType ResultDType(const Operands& in) const;
  Dims Infer(const Operands& in) const;
  void Evaluate(const Evaluation& e) const;
};

/// What one Unary, Binary, Compare, Where, Cast or Chain does to inputs of these types, as a chain.
/// Unset if floats cannot do it exactly, as with most integer arithmetic.
std::optional<Chain> AsChain(const Operation& operation, std::span<const DType> inputs);

}  // namespace kiln
