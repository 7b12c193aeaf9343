#pragma once

#include <vector>

#include "ops/operation.h"

// The one list of operators. Each function stands at the end of its family's source file.
namespace kiln {

using OpFamily = std::vector<OpInfo>;

OpFamily ElementwiseOps();
OpFamily CastOps();
OpFamily ShapeOps();
OpFamily MovementOps();
OpFamily ControlFlowOps();
OpFamily MatmulOps();
OpFamily LinearAlgebraOps();
OpFamily ConvolutionOps();
OpFamily PoolingOps();
OpFamily PackedOps();
OpFamily ReductionOps();
OpFamily NormalizationOps();
OpFamily AttentionOps();
OpFamily RecurrentOps();
OpFamily ResizeOps();
OpFamily PaddingOps();
OpFamily FusedElementwiseOps();
OpFamily IndexingOps();
OpFamily SelectionOps();
OpFamily SequenceOps();
OpFamily RandomOps();
OpFamily SignalOps();
OpFamily QuantizationOps();
OpFamily IntegerLayerOps();
OpFamily TextOps();
OpFamily SamplingOps();
OpFamily AippOps();
OpFamily CustomOps();

inline constexpr OpFamily (*kOpFamilies[])() = {
    ElementwiseOps,   CastOps,    ShapeOps,   MovementOps,         ControlFlowOps,   MatmulOps,
    ConvolutionOps,   PoolingOps, PackedOps,  ReductionOps,        NormalizationOps, AttentionOps,
    RecurrentOps,     ResizeOps,  PaddingOps, FusedElementwiseOps, IndexingOps,      SelectionOps,
    SequenceOps,      RandomOps,  SignalOps,  QuantizationOps,     TextOps,          SamplingOps,
    LinearAlgebraOps, AippOps,    CustomOps,  IntegerLayerOps};

}  // namespace kiln
