// Frozen: written against kiln/runtime.h and kiln/compiler.h of release 0.1. Never edit it.
//
//   kiln_program affine.om affine.onnx

#include <cstdio>

#include "kiln/compiler.h"
#include "kiln/runtime.h"
#include "kiln/version.h"

namespace {

void Print(const kiln::Datum& output) {
  for (const float value : output.tensor().values<float>()) std::printf("%g ", value);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3 || std::string(kiln::Version()).empty()) return 2;
  const kiln::Model model = kiln::Model::Load(argv[1], {.verify_weights = true, .threads = 1});
  const kiln::PortInfo& port = model.inputs().at(0);
  const float numbers[] = {1, 2, 3};
  const auto x = kiln::Tensor::Wrap(port.dtype, {1, port.axes.at(1).size}, numbers);
  const kiln::Session session(model, {.threads = 2});
  Print(session.Run({{port.name, x}}).at(0));

  kiln::Build(argv[2], "built.om", {{"input_shape", "x:1,3"}});
  const kiln::Datum inputs[] = {x};
  kiln::Datum outputs[] = {kiln::Tensor(kiln::DType::kFloat32, {1, 2})};
  kiln::Session(kiln::Compile(argv[2])).Run(inputs, outputs);
  Print(outputs[0]);

  std::stop_source source;
  source.request_stop();
  try {
    session.Run(inputs, outputs,
                {.stop = source.get_token(),
                 .deadline = std::chrono::steady_clock::time_point::max(),
                 .memory_limit = 1 << 20});
  } catch (const kiln::Stopped&) {
    std::printf("stopped ");
  }
  try {
    kiln::Model::FromMemory({}, nullptr);
  } catch (const kiln::Error&) {
    std::printf("refused");
  }
}
