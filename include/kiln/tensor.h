#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>

namespace kiln {

/// Element types, numbered as in ONNX. Types narrower than a byte take one byte each: integers as
/// their plain 8-bit value, `kFloat4E2M1` in the low bits. A `kString` element is a
/// `std::string_view`.
enum class DType : uint8_t {
  kUndefined = 0,
  kFloat32 = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kString = 8,
  kBool = 9,
  kFloat16 = 10,
  kFloat64 = 11,
  kUint32 = 12,
  kUint64 = 13,
  kComplex64 = 14,
  kComplex128 = 15,
  kBFloat16 = 16,
  kFloat8E4M3FN = 17,
  kFloat8E4M3FNUZ = 18,
  kFloat8E5M2 = 19,
  kFloat8E5M2FNUZ = 20,
  kUint4 = 21,
  kInt4 = 22,
  kFloat4E2M1 = 23,
  kFloat8E8M0 = 24,
  kUint2 = 25,
  kInt2 = 26,
};

/// The bytes that one element takes in memory.
size_t SizeOf(DType dtype);
/// A short name, such as "f32" or "i64".
std::string_view NameOf(DType dtype);

/// The lengths of a tensor's axes. It lives inline, so making one never allocates.
class Shape {
 public:
  static constexpr size_t kMaxRank = 16;
  using value_type = int64_t;

  Shape() = default;
  Shape(std::initializer_list<int64_t> dims) : Shape(std::span(dims.begin(), dims.size())) {}
  /// Throws `Error` above `kMaxRank`, as `push_back` does.
  explicit Shape(std::span<const int64_t> dims);

  /// The rank.
  size_t size() const { return rank_; }
  bool empty() const { return rank_ == 0; }
  int64_t& operator[](size_t axis) { return dims_[axis]; }
  int64_t operator[](size_t axis) const { return dims_[axis]; }
  int64_t* begin() { return dims_; }
  int64_t* end() { return dims_ + rank_; }
  const int64_t* begin() const { return dims_; }
  const int64_t* end() const { return dims_ + rank_; }
  int64_t back() const { return dims_[rank_ - 1]; }
  void push_back(int64_t dim);

  /// The product of all lengths: 1 for a scalar.
  int64_t elements() const;

  bool operator==(const Shape& other) const;

 private:
  size_t rank_ = 0;
  int64_t dims_[kMaxRank] = {};
};

/// A dense, row-major array. It is a handle: copies see the same bytes.
class Tensor {
 public:
  /// No tensor. It converts to false.
  Tensor() = default;
  /// New memory, not initialised (strings start empty). Throws `Error` for an impossible shape.
  Tensor(DType dtype, const Shape& shape);

  /// Uses `data` where it lies. `owner`, if given, is kept for as long as any copy of the handle.
  static Tensor Wrap(DType dtype, const Shape& shape, const void* data,
                     std::shared_ptr<const void> owner = nullptr);

  explicit operator bool() const { return dtype_ != DType::kUndefined; }
  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int64_t elements() const { return shape_.elements(); }
  size_t bytes() const { return static_cast<size_t>(elements()) * SizeOf(dtype_); }

  /// `T` must be the C++ type of the elements. It is not checked.
  template <typename T = void>
  T* data() const {
    return static_cast<T*>(data_);
  }
  template <typename T>
  std::span<T> values() const {
    return {data<T>(), static_cast<size_t>(elements())};
  }

  /// A copy that owns all of its bytes, the text of strings included.
  Tensor Clone() const;
  /// The same bytes under another shape with as many elements.
  Tensor Reshaped(const Shape& shape) const;
  /// Whether the handle keeps its bytes alive.
  bool owns_data() const { return owner_ != nullptr; }

 private:
  DType dtype_ = DType::kUndefined;
  Shape shape_;
  void* data_ = nullptr;
  std::shared_ptr<const void> owner_;
};

}  // namespace kiln
