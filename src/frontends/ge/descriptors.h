#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "graph/types.h"
#include "ir/source_op.h"
#include "ops/type.h"

// GraphEngine's element types, formats and tensors, and what they are in our terms.
namespace kiln::ascend {

/// A type that GraphEngine lacks gets a number of its own, past all of GraphEngine's.
ge::DataType ToDataType(DType dtype);
/// Throws `Error` for a type that we cannot compute with.
DType ToDType(ge::DataType type);
/// -1 for a type without a fixed size.
int ElementBytes(ge::DataType type);
/// As in "DT_FLOAT".
std::string NameOf(ge::DataType type);

/// The numbering of descriptors in files. Unset for a type that has no number there.
std::optional<int> FileNumberOf(ge::DataType type);
ge::DataType FromFileNumber(int number);

/// As in "NCHW".
std::string NameOf(ge::Format format);
/// `FORMAT_RESERVED` for an unknown name.
ge::Format ParseFormat(std::string_view name);
/// Whether the format is an order of N, C, H and W.
bool IsPlain(std::string_view format);

/// Throws `Error` for an impossible length or a type that we cannot compute with.
Type TypeOf(const Descriptor& desc);
/// Sets the element type and shape, and leaves the rest.
void SetType(Descriptor& desc, const Type& type);
Descriptor DescriptorOf(const Type& type);

/// As in "[3, 4]".
std::string ListText(const Ints& values);

/// A copy of `bytes`, as `DescribedTensor` holds them.
Tensor CopyBytes(const void* bytes, size_t size);
/// GraphEngine's form of text: an 8-byte slot for each string, then each with its closing zero.
Tensor EncodeStrings(std::span<const std::string_view> strings);

/// Shares the bytes. Throws `Error` unless they are as many as the descriptor says.
Tensor ToTensor(const DescribedTensor& tensor);
DescribedTensor ToDescribed(const Tensor& tensor);

}  // namespace kiln::ascend
