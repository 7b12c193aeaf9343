#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "graph/ascend_string.h"
#include "graph/ge_error_codes.h"
#include "graph/tensor.h"

// Programs written for GraphEngine use these names unqualified.
using std::make_shared;
using std::map;
using std::pair;
using std::string;
using std::to_string;
using std::unique_ptr;
using std::vector;

namespace ge {

using std::function;
using std::shared_ptr;
using std::string;
using std::vector;

class NamedAttrs;

/// One attribute of any kind, or none. Its constructors are the types that `SetAttr` takes, and its
/// `Read` functions those that `GetAttr` takes.
class AttrValue {
 public:
  using INT = int64_t;
  using FLOAT = float;
  using STR = std::string;

  AttrValue() = default;
  explicit AttrValue(int64_t value);
  explicit AttrValue(int32_t value);
  explicit AttrValue(uint32_t value);
  explicit AttrValue(float value);
  explicit AttrValue(bool value);
  explicit AttrValue(DataType value);
  explicit AttrValue(const char* value);
  explicit AttrValue(const std::string& value);
  explicit AttrValue(const AscendString& value);
  /// Copies the tensor's bytes.
  explicit AttrValue(const Tensor& value);
  explicit AttrValue(const NamedAttrs& value);
  explicit AttrValue(const std::vector<int64_t>& value);
  explicit AttrValue(const std::vector<int32_t>& value);
  explicit AttrValue(const std::vector<uint32_t>& value);
  explicit AttrValue(const std::vector<float>& value);
  explicit AttrValue(const std::vector<bool>& value);
  explicit AttrValue(const std::vector<DataType>& value);
  explicit AttrValue(const std::vector<std::string>& value);
  explicit AttrValue(const std::vector<AscendString>& value);
  explicit AttrValue(const std::vector<Tensor>& value);
  explicit AttrValue(const std::vector<NamedAttrs>& value);
  explicit AttrValue(const std::vector<uint8_t>& bytes);
  explicit AttrValue(const std::vector<std::vector<int64_t>>& value);

  // These fail, and leave `value` alone, for another kind or an integer that does not fit.

  graphStatus Read(int64_t& value) const;
  graphStatus Read(int32_t& value) const;
  graphStatus Read(uint32_t& value) const;
  graphStatus Read(float& value) const;
  graphStatus Read(bool& value) const;
  graphStatus Read(DataType& value) const;
  graphStatus Read(std::string& value) const;
  graphStatus Read(AscendString& value) const;
  graphStatus Read(Tensor& value) const;
  graphStatus Read(NamedAttrs& value) const;
  graphStatus Read(std::vector<int64_t>& value) const;
  graphStatus Read(std::vector<int32_t>& value) const;
  graphStatus Read(std::vector<uint32_t>& value) const;
  graphStatus Read(std::vector<float>& value) const;
  graphStatus Read(std::vector<bool>& value) const;
  graphStatus Read(std::vector<DataType>& value) const;
  graphStatus Read(std::vector<std::string>& value) const;
  graphStatus Read(std::vector<AscendString>& value) const;
  graphStatus Read(std::vector<Tensor>& value) const;
  graphStatus Read(std::vector<NamedAttrs>& value) const;
  graphStatus Read(std::vector<uint8_t>& bytes) const;
  graphStatus Read(std::vector<std::vector<int64_t>>& value) const;

  /// Fails unless the box holds a `T`.
  template <typename T, typename Destination>
  graphStatus GetValue(Destination& value) const {
    T held{};
    const graphStatus status = Read(held);
    if (status == GRAPH_SUCCESS) value = held;
    return status;
  }
  graphStatus GetValue(AscendString& value) const { return Read(value); }

  template <typename T, typename Source>
  static T CreateFrom(Source&& value) {
    return T(std::forward<Source>(value));
  }

 private:
  friend struct KilnAccess;
  struct Impl;
  std::shared_ptr<const Impl> impl_;
};

/// Attributes that together are one attribute.
class NamedAttrs {
 public:
  std::string name;
  std::map<std::string, AttrValue> attrs;
};

}  // namespace ge
