#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "compiler/pipeline.h"

/// libFuzzer's own mutation of bytes. Gives the new size.
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace kiln::fuzz {

inline std::string_view TextOf(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

/// Runs `body` with little memory. `Error` is the right answer to bad input. Any other exception
/// ends the process, and so does taking many seconds of CPU time.
void Attempt(const std::function<void()>& body);

/// Writes a file into a folder that lasts as long as the process, and gives its path.
std::string ScratchFile(const std::string& name, std::string_view content);

/// Runs the model on inputs that are made up from `seed`.
void RunOnMadeUpInputs(const Model& model, uint64_t seed);

void BuildAndRun(const Source& source, const BuildOptions& options, uint64_t seed);

/// Copies a mutation's result to libFuzzer's buffer. One that is too long leaves the old input.
size_t HandBack(std::string_view mutated, uint8_t* data, size_t size, size_t max_size);

}  // namespace kiln::fuzz
