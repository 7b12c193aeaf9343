// Builds and runs a small model with options. The input is entries NAME=VALUE with zero bytes
// between them. Where an option names a file, as AIPP's does, the value is that file's content.

#include <algorithm>

#include "base/hash.h"
#include "fuzz/harness.h"

namespace kiln::fuzz {
namespace {

BuildOptionMap OptionsIn(std::string_view input) {
  BuildOptionMap options;
  for (const std::string_view entry : SplitList(input, '\0')) {
    const std::string name(entry.substr(0, entry.find('=')));
    const std::string_view value = entry.substr(std::min(name.size() + 1, entry.size()));
    const auto spec = std::ranges::find(OptionTable(), name, &OptionSpec::name);
    const auto names = [&](std::string_view kind) {
      return spec != OptionTable().end() && spec->form.find(kind) != std::string_view::npos;
    };
    const bool is_path = names("FILE") || names("DIR") || names("PATH");
    options[name] = is_path ? ScratchFile(name, value) : std::string(value);
  }
  return options;
}

}  // namespace
}  // namespace kiln::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace kiln;
  static const Source kSource = LoadSource(KILN_OPTIONS_MODEL);
  const std::string_view input = fuzz::TextOf(data, size);
  fuzz::Attempt([&] {
    fuzz::BuildAndRun(kSource, ParseOptions(fuzz::OptionsIn(input)), Checksum(AsBytes(input)));
  });
  return 0;
}
