#pragma once

#include <memory>

#include "passes/rewriter.h"

// Stages of the lowering, each with a source file of its own. cpu_lowering.cc has their order.
namespace kiln::lower {

/// Replaces products and convolutions of 8-bit levels and constant weights by integer layers.
Rules IntegerLayerRules();

/// Replaces core operators by packed, channels-last ones between transposes.
Rules SelectionRules(bool allow_winograd);

/// Makes the operators between those transposes channels-last too, so that the transposes cancel.
std::shared_ptr<const GraphPass> LayoutPass();

/// Takes what precedes a packed operator into its window or its reading of the input.
Rules PrologueRules();

/// Takes what follows a packed operator into its weights, bias and epilogue.
Rules EpilogueRules();

/// The same for integer layers, up to the next quantisation.
Rules IntegerEpilogueRules();

/// Joins layers that gain from running depth first.
Rules BlockRules();

/// Packs constant weights at build time.
Rules PackingRules();

}  // namespace kiln::lower
