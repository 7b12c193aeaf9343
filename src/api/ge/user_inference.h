#pragma once

#include "api/ge/handles.h"

// Inference with the functions that programs register.
namespace kiln::api {

/// A build reports an operator that nobody can infer itself, if it needs that one.
enum class Inferring : uint8_t { kOnRequest, kForBuild };

/// Formats, then shapes and types, in place.
void InferGraph(Graph& graph, Inferring purpose);
/// From the descriptors of its inputs, and the constants among them.
void InferOperator(ge::Operator& op);
void RunUserVerifier(ge::Operator& op);

/// Whether a function of the program applies to any node.
bool HasUserFunctions(const Graph& graph);

}  // namespace kiln::api
