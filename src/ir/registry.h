#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <tuple>
#include <vector>

namespace kiln {

class Expansion;
class Value;
struct SourceOp;

/// Says what a source operator means, by building it from others. Gives one value for each of the
/// node's outputs; an output that nobody reads may be null or missing.
using ExpandFunction = std::function<std::vector<Value*>(Expansion&)>;

/// The source operators that a build knows. Frontends and plug-ins fill it.
class Registry {
 public:
  struct Key {
    std::string domain;
    std::string type;
    int64_t since_version = 0;
    auto operator<=>(const Key&) const = default;
  };

  /// The entry serves versions from its own up to the next entry's. It replaces an equal key.
  void Add(Key key, ExpandFunction expand) { entries_[std::move(key)] = std::move(expand); }
  /// Null if the operator is not known.
  const ExpandFunction* Find(const SourceOp& op) const;
  const std::map<Key, ExpandFunction>& entries() const { return entries_; }

 private:
  std::map<Key, ExpandFunction> entries_;
};

}  // namespace kiln
