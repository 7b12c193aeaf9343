#include "ir/registry.h"

#include "ir/source_op.h"

namespace kiln {

const ExpandFunction* Registry::Find(const SourceOp& op) const {
  auto entry = entries_.upper_bound({op.domain, op.type, op.version});
  if (entry == entries_.begin()) return nullptr;
  --entry;
  const bool matches = entry->first.domain == op.domain && entry->first.type == op.type;
  return matches && entry->second ? &entry->second : nullptr;
}

}  // namespace kiln
