#include "kernels/product.h"

#include <algorithm>

#include "kernels/caches.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/product.cc"
#include <hwy/foreach_target.h>

#include "kernels/epilogue-inl.h"
#include "kernels/gemm_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kiln::kernels::HWY_NAMESPACE {
namespace {

// Long runs of A suit the hardware's prefetcher. With still longer passes, the present and the next
// strip of B would crowd A out of L2.
constexpr int64_t kPassDepth = 1024;
// A lone tile reads each weight just once, and fetches this many rows of B ahead.
constexpr int64_t kNearRows = 32;

/// A range of the summed axis that is multiplied in one pass: whole pieces, or a part of one.
struct Pass {
  int64_t first_piece;
  int64_t pieces;
  int64_t begin;
  int64_t depth;
};

/// One pass over the columns of one tile.
struct Strip {
  const Product& product;
  const TileWriter& writer;
  Pass pass;
  bool resumes;  ///< The result holds the sums of earlier passes.
  int64_t column;
  int64_t columns;
  Lookahead ahead;
};

template <int kRows, int kVectors>
struct StripKernel {
  /// Multiplies `tiles` tiles from `row` down.
  static void Run(Strip& strip, int64_t row, int64_t tiles) {
    const Product& p = strip.product;
    const Panels b = p.b.From(strip.pass.first_piece * p.depth + strip.pass.begin, strip.column);
    Lookahead ahead = strip.ahead;
    for (; tiles > 0; --tiles, row += kRows) {
      const int64_t offset = row * p.c_stride + strip.column;
      Tile<kRows, kVectors> sums;
      Start(sums, strip, offset);
      for (int64_t piece = 0; piece < strip.pass.pieces; ++piece) {
        const float* a[kRows];
        if (!FindRows(a, p, row, strip.pass.first_piece + piece, strip.pass.begin)) continue;
        MultiplyTile(sums, a, b.From(piece * p.depth, 0), strip.pass.depth, ahead);
      }
      strip.writer.Write(sums, offset, strip.column, kRows, strip.columns);
    }
    strip.ahead = ahead;
  }

  static HWY_INLINE void Start(Tile<kRows, kVectors>& sums, const Strip& strip, int64_t offset) {
    const Product& p = strip.product;
    if (strip.resumes) {
      const PartVector last{strip.columns - (kVectors - 1) * kLanes};
      KILN_UNROLL for (int r = 0; r < kRows; ++r) {
        KILN_UNROLL for (int v = 0; v < kVectors; ++v) {
          const float* from = p.c + offset + r * p.c_stride + v * kLanes;
          sums[r][v] = v == kVectors - 1 ? last.Load(from) : LoadFloats(from);
        }
      }
    } else {
      ClearTile(sums);
      PrefetchTile(p.c + offset, p.c_stride);
    }
    if (p.epilogue.residual) PrefetchTile(p.epilogue.residual + offset, p.c_stride);
  }

  static HWY_INLINE void PrefetchTile(const float* tile, int64_t stride) {
    KILN_UNROLL for (int r = 0; r < kRows; ++r) {
      KILN_UNROLL for (int i = 0; i < kVectors * kLanes; i += kLineFloats) {
        __builtin_prefetch(tile + r * stride + i);
      }
    }
  }

  /// Returns false if the piece is padding in every row.
  static HWY_INLINE bool FindRows(const float* (&a)[kRows], const Product& p, int64_t row,
                                  int64_t piece, int64_t begin) {
    const GatheredRows& gathered = p.gathered;
    if (!gathered.table) {
      KILN_UNROLL for (int r = 0; r < kRows; ++r) a[r] = p.a + (row + r) * p.a_stride + begin;
      return true;
    }
    bool any = false;
    KILN_UNROLL for (int r = 0; r < kRows; ++r) {
      const float* start = gathered.table[(row + r) * gathered.pieces + piece];
      any = any || start != gathered.zeros;
      a[r] = start + gathered.offset + begin;
    }
    return any;
  }
};

/// Cuts the summed axis into passes of about equal depth.
class Passes {
 public:
  Passes(int64_t pieces, int64_t depth, int64_t limit) : pieces_(pieces), depth_(depth) {
    if (pieces * depth <= limit) {
      group_ = pieces;
    } else if (depth <= limit) {
      group_ = CeilDiv(pieces, CeilDiv(pieces, limit / depth));
    } else {
      part_ = RoundUp(CeilDiv(depth, CeilDiv(depth, limit)), kLineFloats);
    }
  }

  Pass First() const { return {0, group_, 0, part_}; }
  /// Has no pieces after the last.
  Pass After(const Pass& pass) const {
    const int64_t begin = pass.begin + pass.depth;
    if (begin < depth_) return {pass.first_piece, 1, begin, std::min(part_, depth_ - begin)};
    const int64_t piece = pass.first_piece + pass.pieces;
    return {piece, std::min(group_, pieces_ - piece), 0, part_};
  }

 private:
  int64_t pieces_;
  int64_t depth_;
  int64_t group_ = 1;
  int64_t part_ = depth_;
};

/// Multiplies rows that stay in cache while all of B streams past them.
void MultiplyRows(const Product& p, const Passes& passes, int64_t row, int64_t rows) {
  const RowTiles tiles(rows);
  const int64_t width = TileVectors(rows) * kLanes;
  const TileWriter final_writer(p.epilogue, p.c, p.c_stride);
  const TileWriter partial_writer({}, p.c, p.c_stride);
  const Lookahead pace(p.b, tiles.count);
  bool resumes = false;
  for (Pass pass = passes.First(), next; pass.pieces > 0; pass = next, resumes = true) {
    next = passes.After(pass);
    const bool last = next.pieces == 0;
    const int64_t k = pass.first_piece * p.depth + pass.begin;
    Strip strip{p, last ? final_writer : partial_writer, pass, resumes, 0, 0, pace};
    for (; strip.column < p.columns; strip.column += width) {
      strip.columns = std::min(width, p.columns - strip.column);
      // Past the last strip lie the weights of the next task or, as they are stored in order of
      // use, of the next layer. A lone tile reads each weight once, and looks just a little ahead.
      const Panels ahead = tiles.count == 1 ? p.b.From(k + kNearRows, strip.column)
                           : strip.column + width < p.columns ? p.b.From(k, strip.column + width)
                           : last ? p.b.From(0, RoundUp(p.columns, kPanelWidth))
                                  : p.b.From(k + pass.pieces * pass.depth, 0);
      strip.ahead.next = reinterpret_cast<const char*>(ahead.data);
      if (tiles.tall > 0) {
        SelectTile<StripKernel>(tiles.height + 1, strip.columns)(strip, row, tiles.tall);
      }
      SelectTile<StripKernel>(tiles.height, strip.columns)(strip, row + tiles.tall_rows(),
                                                           tiles.count - tiles.tall);
    }
  }
}

/// How many rows to multiply at a time.
int64_t BlockRows(const Product& p, const Pass& pass) {
  // Half of L2 holds their part of A, and the lines of C that the next strips will write.
  const int64_t row_floats = pass.pieces * pass.depth + std::min<int64_t>(p.columns, 256);
  return std::max<int64_t>(FloatsInL2() / 2 / row_floats, 8 * kTileRows);
}

}  // namespace

void MultiplyProduct(const Product& p) {
  if (p.rows == 0 || p.columns == 0) return;
  const Passes passes(p.gathered.pieces, p.depth, kPassDepth);
  const int64_t blocks = CeilDiv(p.rows, BlockRows(p, passes.First()));
  const int64_t block_rows = RoundUp(CeilDiv(p.rows, blocks), kTileRows);
  for (int64_t row = 0; row < p.rows; row += block_rows) {
    MultiplyRows(p, passes, row, std::min(block_rows, p.rows - row));
  }
}

TileShape TileOfTarget(int64_t rows) {
  return {kTileRows, RoundUp(TileVectors(rows) * kLanes, kPanelWidth), kLanes};
}

}  // namespace kiln::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kiln::kernels {

HWY_EXPORT(MultiplyProduct);
HWY_EXPORT(TileOfTarget);

void Multiply(const Product& product) { HWY_DYNAMIC_DISPATCH(MultiplyProduct)(product); }

TileShape TileFor(int64_t rows) { return HWY_DYNAMIC_DISPATCH(TileOfTarget)(rows); }

}  // namespace kiln::kernels
#endif
