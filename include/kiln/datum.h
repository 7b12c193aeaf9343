#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "kiln/tensor.h"

namespace kiln {

/// What a model takes or gives: a tensor, a sequence of tensors, or nothing (an empty optional).
class Datum {
 public:
  Datum() = default;
  Datum(Tensor tensor) : tensor_(std::move(tensor)) {}
  explicit Datum(std::vector<Tensor> sequence)
      : sequence_(std::make_shared<const std::vector<Tensor>>(std::move(sequence))) {}

  bool is_tensor() const { return static_cast<bool>(tensor_); }
  bool is_sequence() const { return sequence_ != nullptr; }
  bool is_nothing() const { return !is_tensor() && !is_sequence(); }

  /// These throw `Error` if the datum holds something else.
  const Tensor& tensor() const;
  const std::vector<Tensor>& sequence() const;

 private:
  Tensor tensor_;
  std::shared_ptr<const std::vector<Tensor>> sequence_;
};

}  // namespace kiln
