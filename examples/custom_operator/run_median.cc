// Runs median.om with the runtime alone.
//
//   run_median [PLUGIN...]

#include <cstdio>

#include "kiln/plugin.h"
#include "kiln/runtime.h"

int main(int argc, char** argv) try {
  for (int i = 1; i < argc; ++i) kiln::LoadPlugin(argv[i]);
  const kiln::Session session(kiln::Model::Load("median.om"));
  const float rows[] = {4, -1, 3, 2, -8, 7, 5, 6};
  const auto outputs =
      session.Run({{"x", kiln::Tensor::Wrap(kiln::DType::kFloat32, {2, 4}, rows)}});
  for (const float median : outputs[0].tensor().values<float>()) std::printf("%g\n", median);
} catch (const kiln::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
