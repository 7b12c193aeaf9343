#pragma once

#include "op_proto/built-in/inc/built_in.h"

namespace ge {

// clang-format off

/// A condition of rank 1 picks along axis 0.
REG_OP(Select)
    .INPUT(condition, TensorType({DT_BOOL}))
    .INPUT(x1, TensorType::ALL())
    .INPUT(x2, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .KILN_BUILT_IN(Select)

REG_OP(SelectV2)
    .INPUT(condition, TensorType({DT_BOOL}))
    .INPUT(then, TensorType::ALL())
    .INPUT(else, TensorType::ALL())
    .OUTPUT(result, TensorType::ALL())
    .KILN_BUILT_IN(SelectV2)

REG_OP(TopK)
    .INPUT(x, TensorType::ALL())
    .INPUT(k, TensorType::IndexNumberType())
    .OUTPUT(values, TensorType::ALL())
    .OUTPUT(indices, TensorType::IndexNumberType())
    .ATTR(sorted, Bool, true)
    .ATTR(largest, Bool, true)
    .ATTR(dim, Int, -1)
    .KILN_BUILT_IN(TopK)

/// A size of -1 runs to the end.
REG_OP(Slice)
    .INPUT(x, TensorType::ALL())
    .INPUT(offsets, TensorType::IndexNumberType())
    .INPUT(size, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType::ALL())
    .KILN_BUILT_IN(Slice)

REG_OP(SliceD)
    .INPUT(x, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .REQUIRED_ATTR(offsets, ListInt)
    .REQUIRED_ATTR(size, ListInt)
    .KILN_BUILT_IN(SliceD)

/// NumPy indexing. Bit i of a mask applies to entry i.
REG_OP(StridedSlice)
    .INPUT(x, TensorType::ALL())
    .INPUT(begin, TensorType::IndexNumberType())
    .INPUT(end, TensorType::IndexNumberType())
    .INPUT(strides, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType::ALL())
    .ATTR(begin_mask, Int, 0)
    .ATTR(end_mask, Int, 0)
    .ATTR(ellipsis_mask, Int, 0)
    .ATTR(new_axis_mask, Int, 0)
    .ATTR(shrink_axis_mask, Int, 0)
    .KILN_BUILT_IN(StridedSlice)

REG_OP(StridedSliceD)
    .INPUT(x, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .REQUIRED_ATTR(begin, ListInt)
    .REQUIRED_ATTR(end, ListInt)
    .REQUIRED_ATTR(strides, ListInt)
    .ATTR(begin_mask, Int, 0)
    .ATTR(end_mask, Int, 0)
    .ATTR(ellipsis_mask, Int, 0)
    .ATTR(new_axis_mask, Int, 0)
    .ATTR(shrink_axis_mask, Int, 0)
    .KILN_BUILT_IN(StridedSliceD)

REG_OP(Gather)
    .INPUT(x, TensorType::ALL())
    .INPUT(indices, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType::ALL())
    .ATTR(validate_indices, Bool, true)
    .KILN_BUILT_IN(Gather)

REG_OP(GatherV2)
    .INPUT(x, TensorType::ALL())
    .INPUT(indices, TensorType::IndexNumberType())
    .INPUT(axis, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType::ALL())
    .ATTR(batch_dims, Int, 0)
    .KILN_BUILT_IN(GatherV2)

REG_OP(GatherV2D)
    .INPUT(x, TensorType::ALL())
    .INPUT(indices, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType::ALL())
    .REQUIRED_ATTR(axis, Int)
    .KILN_BUILT_IN(GatherV2D)

REG_OP(GatherNd)
    .INPUT(x, TensorType::ALL())
    .INPUT(indices, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType::ALL())
    .KILN_BUILT_IN(GatherNd)

REG_OP(Tile)
    .INPUT(x, TensorType::ALL())
    .INPUT(multiples, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType::ALL())
    .KILN_BUILT_IN(Tile)

REG_OP(TileD)
    .INPUT(x, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .REQUIRED_ATTR(multiples, ListInt)
    .KILN_BUILT_IN(TileD)

REG_OP(Range)
    .INPUT(start, TensorType::ALL())
    .INPUT(limit, TensorType::ALL())
    .INPUT(delta, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .KILN_BUILT_IN(Range)

REG_OP(OneHot)
    .INPUT(x, TensorType::ALL())
    .INPUT(depth, TensorType::IndexNumberType())
    .INPUT(on_value, TensorType::ALL())
    .INPUT(off_value, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .ATTR(axis, Int, -1)
    .KILN_BUILT_IN(OneHot)

// clang-format on

}  // namespace ge
