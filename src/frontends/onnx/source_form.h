#pragma once

#include <string_view>

// How the importer states what a source graph has no place of its own for.
namespace kiln::onnx {

/// An attribute of nodes with subgraphs: how many outer values each subgraph reads. They follow the
/// subgraph's own inputs, and the node's own inputs, subgraph after subgraph.
inline constexpr std::string_view kOuterCounts = "_outer_counts";

/// The use of a model's function is an operator of this domain and type. Its subgraph "body" is the
/// function with the attributes put in.
inline constexpr std::string_view kCallDomain = "kiln.onnx";
inline constexpr std::string_view kCallType = "FunctionCall";

/// An attribute that holds a type is a list of integers with these entries.
enum TypeEntry { kTypeDType, kTypeIsSequence, kTypeHasRank, kTypeFirstLength };

}  // namespace kiln::onnx
