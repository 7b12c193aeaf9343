#pragma once

#include <compare>
#include <cstdint>

#include "base/files.h"

namespace kiln {

/// XXH3, 64 bits: the checksum of the file format.
uint64_t Checksum(Bytes bytes);

/// XXH3, 128 bits: wide enough to take equal fingerprints for equal contents.
struct Fingerprint {
  uint64_t high = 0;
  uint64_t low = 0;
  auto operator<=>(const Fingerprint&) const = default;
};
Fingerprint FingerprintOf(Bytes bytes);

}  // namespace kiln
