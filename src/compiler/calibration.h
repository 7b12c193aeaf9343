#pragma once

#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "compiler/samples.h"
#include "lower/weight_choice.h"
#include "ops/quantization.h"
#include "passes/graph_pass.h"

namespace kiln {

/// What samples tell about the inputs of a model's layers. Builds of one model may share it.
class Calibration {
 public:
  /// A tensor is multiplied by `factors` along its last axis, and then quantised to u8.
  struct Choice {
    std::vector<float> factors;
    LevelForm form;
  };

  explicit Calibration(std::vector<Sample> samples) : samples_(std::move(samples)) {}

  /// For the first input of one of `layers`. The samples run when a choice is not known yet.
  const Choice& ChoiceFor(const Value& input, const std::vector<Node*>& layers);

 private:
  std::vector<Sample> samples_;
  /// By the node that makes the tensor, and the index of that result.
  std::map<std::pair<NodeId, size_t>, Choice> choices_;
};

/// Quantises the inputs and the constant weights of products and convolutions, except for the nodes
/// in `kept`.
Passes CalibrationPasses(std::shared_ptr<Calibration> calibration, NodeNames kept);

}  // namespace kiln
