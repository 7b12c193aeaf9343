#include "frontends/onnx/data_file.h"

#include "base/error.h"
#include "frontends/onnx/proto_file.h"

namespace kiln::onnx {
namespace {

Datum DatumOf(const proto::TensorProto& tensor, ProtoFile& file) {
  if (!tensor.has_data_type()) Fail("expected an ONNX tensor, found a file with no element type");
  return file.Find(tensor).load().Clone();
}

Datum DatumOf(const proto::SequenceProto& sequence, ProtoFile& file) {
  if (!sequence.unknown_fields().empty()) Fail("expected a sequence that holds only dense tensors");
  std::vector<Tensor> tensors;
  for (const auto& tensor : sequence.tensor_values()) {
    tensors.push_back(DatumOf(tensor, file).tensor());
  }
  return Datum(std::move(tensors));
}

Datum DatumOf(const proto::OptionalProto& optional, ProtoFile& file) {
  if (!optional.unknown_fields().empty()) Fail("expected an optional tensor or sequence");
  if (optional.has_tensor_value()) return DatumOf(optional.tensor_value(), file);
  if (optional.has_sequence_value()) return DatumOf(optional.sequence_value(), file);
  return {};
}

template <typename Message>
Datum ReadMessage(const std::string& path, std::string_view what) {
  Message message;
  ProtoFile file(path, message, what);
  return WithContext([&] { return path; }, [&] { return DatumOf(message, file); });
}

}  // namespace

Datum ReadDataFile(const std::string& path, DataKind kind) {
  if (kind.is_optional) return ReadMessage<proto::OptionalProto>(path, "an ONNX optional");
  if (kind.is_sequence) return ReadMessage<proto::SequenceProto>(path, "an ONNX sequence");
  return ReadMessage<proto::TensorProto>(path, "an ONNX tensor");
}

}  // namespace kiln::onnx
