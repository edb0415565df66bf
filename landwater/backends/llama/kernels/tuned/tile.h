// A tile's product, for any method of multiplying (quantized.h, floats.h).
//
// It goes along the rows a chunk at a time. The chunk's weights are unpacked into a panel that fits
// the level 1 cache, and all the tokens stream past it, a few at once.
#pragma once
#include <algorithm>

#include "vectors.h"

namespace {

constexpr int PANEL_BYTES = 16 << 10, PASS_TOKENS = 256;
constexpr int FEW_TOKENS = 12, FEW_ROWS = 16;
using TileSums = Floats[TILE_VECTORS];  // One token's.

// What a method is to add to `sums`: some columns of a tile's rows, times some tokens.
struct Chunk {
    const char* const* rows;
    int vectors;
    int64_t column;
    int columns, token_count;
    const Token* tokens;
    size_t input_offset;
    TileSums* sums;
};

template <class Method>
constexpr size_t scratch_bytes() {
    return (sizeof(typename Method::Panel) + 63) / 64 * 64 + PASS_TOKENS * sizeof(TileSums);
}

template <class Method>
void multiply_rows(const Tile& tile, const Tile& next, char* scratch) {
    auto* sums = (TileSums*)scratch;
    auto& panel = *(typename Method::Panel*)(sums + PASS_TOKENS);
    const int vectors = ceil_div(tile.rows, Method::VECTORS * LANES) * Method::VECTORS;
    const char* rows[TILE_ROWS];  // Lanes past the last row repeat it.
    for (int r = 0; r < vectors * LANES; r++)
        rows[r] = tile.weights + least(r, tile.rows - 1) * tile.row_bytes;

    const int64_t chunks = ceil_div(tile.columns, Method::CHUNK);
    const size_t ahead = next.weights == tile.weights ? 0 : next.rows * next.row_bytes;
    in_parts(tile.token_count, PASS_TOKENS, [&](int first, int count) {
        const Token* tokens = tile.tokens + first;
        const size_t per_chunk = first + count == tile.token_count ? ceil_div(ahead, chunks) : 0;
        Prefetch prefetch = {uintptr_t(next.weights), uintptr_t(next.weights),
                             whole_lines(ceil_div(per_chunk, Method::ticks(vectors, count)))};
        memset(sums, 0, count * sizeof *sums);
        for (int64_t chunk = 0; chunk < chunks; chunk++) {
            const int64_t column = chunk * Method::CHUNK;
            const int columns = least(Method::CHUNK, tile.columns - column);
            prefetch.end += per_chunk;
            Method::multiply(
                {rows, vectors, column, columns, count, tokens, chunk * tile.chunk_stride, sums},
                panel, prefetch);
        }
        for (int t = 0; t < count; t++) {
            float* output = tokens[t].output + tile.first_row;
            if (tile.rows == TILE_ROWS) memcpy(output, sums[t], sizeof *sums);
            else memcpy(output, sums[t], tile.rows * sizeof(float));
        }
    });
}

// With few tokens the wait for memory sets the pace, and it is shortest for few rows at a time.
template <class Method>
void multiply_tile(const Tile& tile, const Tile& next, char* scratch) {
    const int64_t height =
        tile.token_count > FEW_TOKENS ? TILE_ROWS : std::max(FEW_ROWS, Method::VECTORS * LANES);
    auto part = [=](Tile whole, int64_t first) {
        whole.weights += first * whole.row_bytes, whole.first_row += first;
        whole.rows = least(height, whole.rows - first);
        return whole;
    };
    for (int64_t first = 0; first < tile.rows; first += height) {
        const Tile following =
            first + height < tile.rows ? part(tile, first + height) : part(next, 0);
        multiply_rows<Method>(part(tile, first), following, scratch);
    }
}

template <class Method>
constexpr ProductKernel kernel_of(
    decltype(ProductKernel::multiply) multiply = multiply_tile<Method>) {
    return {Method::COLUMN_MULTIPLE, Method::VECTORS * LANES, Method::CHUNK, Method::INPUT_BYTES,
            scratch_bytes<Method>(), Method::prepare,         multiply};
}

}  // namespace
