#pragma once

#include <google/protobuf/message.h>

#include <cstddef>
#include <cstdint>

namespace kiln::fuzz {

/// A custom mutator for libFuzzer. It mostly changes a few fields of the message that `data` holds,
/// which gets past the parser far more often than a change of bytes. `message` gives the type.
size_t MutateMessage(google::protobuf::Message& message, uint8_t* data, size_t size,
                     size_t max_size, unsigned seed);

}  // namespace kiln::fuzz
