#pragma once

#include "ir/resolve.h"

namespace kiln {

/// The types of `signature`'s inputs, with a symbol shared only where the graph bears it out.
///
/// Exports often give one name to lengths that differ, such as "sequence" to both the new tokens
/// and the cache, and other runtimes do not mind. So lengths of one name stay tied only if the
/// graph broadcasts or reshapes one to the other, which is also where rules gain from the tie.
Types InputsWithProvenTies(const Registry& registry, const Graph& source,
                           const Signature& signature);

}  // namespace kiln
