#pragma once

#include <nlohmann/json.hpp>

#include "base/format.h"

namespace kiln::cli {

using Json = nlohmann::ordered_json;

/// A model's names need not be valid UTF-8, so bad bytes are replaced.
inline std::string JsonText(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace);
}

inline void PrintJson(const Json& json) { fmt::print("{}\n", JsonText(json)); }

}  // namespace kiln::cli
