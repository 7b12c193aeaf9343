#include "frontends/ge/descriptors.h"

#include <algorithm>
#include <cstring>

#include "base/files.h"
#include "base/memory.h"

namespace kiln::ascend {
namespace {

struct TypeRow {
  ge::DataType type;
  std::string_view name;
  int file_number;
  int bytes;
  DType dtype = DType::kUndefined;
};

constexpr TypeRow kTypeRows[] = {
    {ge::DT_FLOAT, "DT_FLOAT", 1, 4, DType::kFloat32},
    {ge::DT_FLOAT16, "DT_FLOAT16", 2, 2, DType::kFloat16},
    {ge::DT_INT8, "DT_INT8", 3, 1, DType::kInt8},
    {ge::DT_UINT8, "DT_UINT8", 4, 1, DType::kUint8},
    {ge::DT_INT16, "DT_INT16", 5, 2, DType::kInt16},
    {ge::DT_UINT16, "DT_UINT16", 6, 2, DType::kUint16},
    {ge::DT_INT32, "DT_INT32", 7, 4, DType::kInt32},
    {ge::DT_INT64, "DT_INT64", 8, 8, DType::kInt64},
    {ge::DT_UINT32, "DT_UINT32", 9, 4, DType::kUint32},
    {ge::DT_UINT64, "DT_UINT64", 10, 8, DType::kUint64},
    {ge::DT_BOOL, "DT_BOOL", 11, 1, DType::kBool},
    {ge::DT_DOUBLE, "DT_DOUBLE", 12, 8, DType::kFloat64},
    {ge::DT_STRING, "DT_STRING", 13, -1, DType::kString},
    {ge::DT_DUAL_SUB_INT8, "DT_DUAL_SUB_INT8", 14, 1},
    {ge::DT_DUAL_SUB_UINT8, "DT_DUAL_SUB_UINT8", 15, 1},
    {ge::DT_COMPLEX64, "DT_COMPLEX64", 16, 8, DType::kComplex64},
    {ge::DT_COMPLEX128, "DT_COMPLEX128", 17, 16, DType::kComplex128},
    {ge::DT_QINT8, "DT_QINT8", 18, 1, DType::kInt8},
    {ge::DT_QINT16, "DT_QINT16", 19, 2, DType::kInt16},
    {ge::DT_QINT32, "DT_QINT32", 20, 4, DType::kInt32},
    {ge::DT_QUINT8, "DT_QUINT8", 21, 1, DType::kUint8},
    {ge::DT_QUINT16, "DT_QUINT16", 22, 2, DType::kUint16},
    {ge::DT_RESOURCE, "DT_RESOURCE", 23, -1},
    {ge::DT_STRING_REF, "DT_STRING_REF", 24, -1},
    {ge::DT_DUAL, "DT_DUAL", 25, 5},
    {ge::DT_VARIANT, "DT_VARIANT", 26, -1},
    {ge::DT_BF16, "DT_BF16", 27, 2, DType::kBFloat16},
    {ge::DT_UNDEFINED, "DT_UNDEFINED", 0, -1},
};

/// Our own types are numbered from here.
constexpr int kFirstOwnType = 1000;

// In the order of the enum.
// clang-format off
constexpr std::string_view kFormatNames[] = {
    "NCHW", "NHWC", "ND", "NC1HWC0", "FRACTAL_Z", "NC1C0HWPAD", "NHWC1C0", "FSR_NCHW",
    "FRACTAL_DECONV", "C1HWNC0", "FRACTAL_DECONV_TRANSPOSE", "FRACTAL_DECONV_SP_STRIDE_TRANS",
    "NC1HWC0_C04", "FRACTAL_Z_C04", "CHWN", "FRACTAL_DECONV_SP_STRIDE8_TRANS", "HWCN",
    "NC1KHKWHWC0", "BN_WEIGHT", "FILTER_HWCK", "HASHTABLE_LOOKUP_LOOKUPS", "HASHTABLE_LOOKUP_KEYS",
    "HASHTABLE_LOOKUP_VALUE", "HASHTABLE_LOOKUP_OUTPUT", "HASHTABLE_LOOKUP_HITS", "C1HWNCoC0",
    "MD", "NDHWC", "FRACTAL_ZZ", "FRACTAL_NZ", "NCDHW", "DHWCN", "NDC1HWC0", "FRACTAL_Z_3D", "CN",
    "NC", "DHWNC", "FRACTAL_Z_3D_TRANSPOSE", "FRACTAL_ZN_LSTM", "FRACTAL_Z_G", "FORMAT_RESERVED",
    "ALL", "NULL"};
// clang-format on
static_assert(std::size(kFormatNames) == ge::FORMAT_NULL + 1);

template <typename Member>
const TypeRow* FindTypeRow(Member TypeRow::* member, Member value) {
  const auto* row = std::ranges::find(kTypeRows, value, member);
  return row == std::end(kTypeRows) ? nullptr : row;
}

constexpr size_t kStringSlotBytes = 8;

Tensor DecodeStrings(const Shape& shape, std::string_view bytes) {
  const size_t count = CheckedBytes(DType::kUint8, shape);
  if (count > bytes.size() / kStringSlotBytes) Fail("expected {} strings, found fewer", count);
  bytes.remove_prefix(count * kStringSlotBytes);
  const Tensor views(DType::kString, shape);
  for (std::string_view& view : views.values<std::string_view>()) {
    const size_t end = bytes.find('\0');
    if (end == std::string_view::npos) Fail("expected {} strings, found fewer", count);
    view = bytes.substr(0, end);
    bytes.remove_prefix(end + 1);
  }
  return views.Clone();
}

Tensor Reinterpreted(const Tensor& tensor, DType dtype, const Shape& shape) {
  return Tensor::Wrap(dtype, shape, tensor.data(), std::make_shared<Tensor>(tensor));
}

}  // namespace

ge::DataType ToDataType(DType dtype) {
  if (dtype == DType::kUndefined) return ge::DT_UNDEFINED;
  const TypeRow* row = FindTypeRow(&TypeRow::dtype, dtype);
  return row ? row->type : static_cast<ge::DataType>(kFirstOwnType + static_cast<int>(dtype));
}

DType ToDType(ge::DataType type) {
  if (type > kFirstOwnType) return DTypeFromNumber(type - kFirstOwnType);
  const TypeRow* row = FindTypeRow(&TypeRow::type, type);
  if (!row || row->dtype == DType::kUndefined) Fail("the type {} is not supported", NameOf(type));
  return row->dtype;
}

int ElementBytes(ge::DataType type) {
  const TypeRow* row = FindTypeRow(&TypeRow::type, type);
  return row ? row->bytes : -1;
}

std::string NameOf(ge::DataType type) {
  const TypeRow* row = FindTypeRow(&TypeRow::type, type);
  return row ? std::string(row->name) : fmt::format("DT_{}", static_cast<int>(type));
}

std::optional<int> FileNumberOf(ge::DataType type) {
  const TypeRow* row = FindTypeRow(&TypeRow::type, type);
  return row ? std::optional(row->file_number) : std::nullopt;
}

ge::DataType FromFileNumber(int number) {
  const TypeRow* row = FindTypeRow(&TypeRow::file_number, number);
  return row ? row->type : ge::DT_UNDEFINED;
}

std::string NameOf(ge::Format format) {
  const bool is_known = format >= 0 && format <= ge::FORMAT_NULL;
  return std::string(kFormatNames[is_known ? format : ge::FORMAT_RESERVED]);
}

bool IsPlain(std::string_view format) {
  return std::ranges::is_permutation(format, std::string_view("NCHW"));
}

ge::Format ParseFormat(std::string_view name) {
  const auto* found = std::ranges::find(kFormatNames, name);
  return found == std::end(kFormatNames) ? ge::FORMAT_RESERVED
                                         : static_cast<ge::Format>(found - kFormatNames);
}

Type TypeOf(const Descriptor& desc) {
  Type type{ToDType(desc.dtype)};
  if (std::ranges::count(desc.dims, ge::UNKNOWN_DIM_NUM) > 0) return Type::Unranked(type.dtype);
  if (desc.dims.size() > Shape::kMaxRank) {
    Fail("expected at most {} axes, found {}", Shape::kMaxRank, desc.dims.size());
  }
  for (const int64_t length : desc.dims) {
    if (length < ge::UNKNOWN_DIM) Fail("the shape {} has a negative length", ListText(desc.dims));
    type.dims.push_back(length == ge::UNKNOWN_DIM ? Dim::Unknown() : Dim(length));
  }
  return type;
}

void SetType(Descriptor& desc, const Type& type) {
  desc.dtype = ToDataType(type.dtype);
  desc.dims.assign(type.has_rank ? 0 : 1, ge::UNKNOWN_DIM_NUM);
  for (const Dim& dim : type.dims) desc.dims.push_back(dim.value_or(ge::UNKNOWN_DIM));
}

Descriptor DescriptorOf(const Type& type) {
  Descriptor desc;
  SetType(desc, type);
  return desc;
}

std::string ListText(const Ints& values) { return "[" + Join(values) + "]"; }

Tensor CopyBytes(const void* bytes, size_t size) {
  Tensor copy(DType::kUint8, {static_cast<int64_t>(size)});
  if (size > 0) std::memcpy(copy.data(), bytes, size);
  return copy;
}

Tensor EncodeStrings(std::span<const std::string_view> strings) {
  // GraphEngine keeps an address in each slot. An offset keeps files the same from run to run.
  std::string bytes(strings.size() * kStringSlotBytes, '\0');
  for (size_t i = 0; i < strings.size(); ++i) {
    const uint64_t offset = bytes.size();
    std::memcpy(&bytes[i * kStringSlotBytes], &offset, sizeof offset);
    bytes.append(strings[i]).push_back('\0');
  }
  return CopyBytes(bytes.data(), bytes.size());
}

Tensor ToTensor(const DescribedTensor& tensor) {
  const Type type = TypeOf(tensor.desc);
  const auto shape = type.StaticShape();
  if (!shape) Fail("expected a tensor of known shape, found {}", ListText(tensor.desc.dims));
  const size_t found = tensor.bytes ? tensor.bytes.bytes() : 0;
  if (type.dtype == DType::kString) {
    return DecodeStrings(*shape, {tensor.bytes.data<char>(), found});
  }
  const size_t expected = CheckedBytes(type.dtype, *shape);
  if (found != expected) {
    Fail("a {} tensor of shape {} needs {} bytes, but has {}", NameOf(tensor.desc.dtype),
         ListText(tensor.desc.dims), expected, found);
  }
  if (expected == 0) return {type.dtype, *shape};
  if (type.dtype != DType::kBool) return Reinterpreted(tensor.bytes, type.dtype, *shape);
  // A user's true may be any byte but 0.
  Tensor bools(DType::kBool, *shape);
  std::ranges::copy(tensor.bytes.values<uint8_t>(), bools.data<bool>());
  return bools;
}

DescribedTensor ToDescribed(const Tensor& tensor) {
  return {DescriptorOf(Type::Of(tensor.dtype(), tensor.shape())),
          tensor.dtype() == DType::kString
              ? EncodeStrings(tensor.values<const std::string_view>())
              : Reinterpreted(tensor, DType::kUint8, {static_cast<int64_t>(tensor.bytes())})};
}

}  // namespace kiln::ascend
