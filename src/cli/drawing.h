#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "model/plan.h"
#include "runtime/arena_layout.h"

// The pictures of the HTML report, as SVG.
namespace kiln::cli {

/// `text` such that HTML, SVG and Graphviz's labels all show it as text.
std::string Escaped(std::string_view text);

/// The anchor of a step in the report, which its box links to.
std::string StepAnchor(size_t program, size_t step);

/// The steps of a program, laid out by Graphviz's `dot`. Unset if that is not installed.
std::optional<std::string> DrawGraph(const Plan& plan, size_t program,
                                     const std::function<std::string(const Step&)>& colour_of);

/// Each block of the arena, with steps across and addresses upward.
std::string DrawArena(const ArenaLayout& arena);

}  // namespace kiln::cli
