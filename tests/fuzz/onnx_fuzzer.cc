// Imports, builds and runs an ONNX model.

#include "base/hash.h"
#include "frontends/onnx/onnx.pb.h"
#include "fuzz/harness.h"
#include "fuzz/message_mutation.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace kiln;
  const std::string_view file = fuzz::TextOf(data, size);
  fuzz::Attempt([&] {
    const Source source = LoadSource(fuzz::ScratchFile("model.onnx", file));
    fuzz::BuildAndRun(source, {}, Checksum(AsBytes(file)));
  });
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  ge::onnx::ModelProto model;
  return kiln::fuzz::MutateMessage(model, data, size, max_size, seed);
}
