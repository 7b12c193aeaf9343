#pragma once

#include <functional>
#include <set>
#include <string>

#include "base/weight_format.h"

namespace kiln {

class Node;

using NodeNames = std::set<std::string, std::less<>>;

/// Which layers store their weights in fewer bits than f32.
struct WeightChoice {
  /// For the layers that are neither compressed nor kept: f32, f16 or bf16.
  WeightType type = WeightType::kFloat32;
  /// What happens to weights beyond that type's range: their layer stays f32, or they are clamped.
  bool spares_overflows = true;
  /// These get 8-bit levels, with a scale and a zero point for up to 128 weights of an output.
  bool compresses_all = false;
  NodeNames compressed;
  /// These, and the layers that they are fused into, lose no precision, whatever else is asked for.
  NodeNames kept;
  /// Lets a product round its input to 8 bits, where the model allows that.
  bool may_round_inputs = true;

  /// The type of the model's own 16-bit weights, or f32 if it has none.
  WeightType own_type = WeightType::kFloat32;
  /// The layers that the model computes in that type.
  NodeNames own_layers;
};

/// Whether `node` is one of `kept`, or was made from one. Rewrites hand origins on to neighbours,
/// so the name of one of the graph's `layers` does not count among its origins.
bool IsKept(const Node& node, const NodeNames& kept, const NodeNames& layers);

}  // namespace kiln
