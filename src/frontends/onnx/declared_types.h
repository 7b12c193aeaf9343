#pragma once

#include <map>
#include <string>

#include "frontends/onnx/proto_file.h"
#include "ir/graph.h"

namespace kiln::onnx {

/// The symbols that the names of lengths stand for.
using NamedLengths = std::map<std::string, Dim>;

/// A new symbol for each name that claims, among the inputs of `graph`, that lengths are equal.
/// A placeholder such as "?" claims nothing, nor does a name that stands twice in one input.
NamedLengths NameInputLengths(const proto::GraphProto& graph, Graph& symbol_supply);

/// A length with any other name is unknown.
Type DeclaredType(const proto::TypeProto& type, const NamedLengths& named = {});

}  // namespace kiln::onnx
