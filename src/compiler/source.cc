#include "compiler/source.h"

#include <algorithm>

#include "base/files.h"
#include "base/hash.h"
#include "frontends/onnx/frontend.h"
#include "model/om_file.h"

namespace kiln {
namespace {

/// The hash of the blocks' hashes, so that the file is never resident as a whole.
std::string HashOf(const MappedFile& file) {
  constexpr size_t kBlock = size_t{16} << 20;
  std::vector<Fingerprint> blocks;
  for (Bytes rest = file.bytes(); !rest.empty();) {
    const Bytes block = rest.first(std::min(kBlock, rest.size()));
    blocks.push_back(FingerprintOf(block));
    file.Evict(block);
    rest = rest.subspan(block.size());
  }
  const auto [high, low] = FingerprintOf(std::as_bytes(std::span(blocks)));
  return fmt::format("{:016x}{:016x}", high, low);
}

}  // namespace

Source LoadSource(const std::string& path) {
  const auto file = MappedFile::Open(path);
  if (LooksLikeOm(file->bytes())) {
    Fail("{}: expected a source model, found one that is compiled already (.om)", path);
  }
  return {path, ImportOnnx(path), HashOf(*file)};
}

Registry BuiltInOperators() {
  Registry registry;
  RegisterOnnxOperators(registry);
  return registry;
}

}  // namespace kiln
