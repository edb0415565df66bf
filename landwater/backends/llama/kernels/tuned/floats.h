// Products with float weights. Their inner loops serve attention too.
#pragma once
#include <algorithm>

#include "../definition/weights.h"
#include "tile.h"

namespace {

constexpr int FLOAT_TOKENS = 6;  // Whose sums are in registers at once.
constexpr int FLOAT_CHUNK = PANEL_BYTES / TILE_ROWS / sizeof(float);
using FloatPanel = Floats[FLOAT_CHUNK][TILE_VECTORS];

// As many vectors as the registers hold, and no more than it takes to keep the multipliers busy.
constexpr int float_vectors(int tokens) {
    return tokens == 1 ? 8 : tokens == 2 || REGISTERS >= 32 ? 4 : 2;
}

// For each of T tokens, each vector from `first` to `end`, and k from 0 to `count` in order:
// `sum = fused(matrix(k, vector), inputs[token][k], sum)`. It takes V vectors at once, then fewer.
template <int T, int V, class Matrix>
INLINE inline void add_weighted_rows(Matrix matrix, int count, int first, int end,
                                     const float* const* inputs, float* const* sums,
                                     bool from_zero) {
    for (; first + V <= end; first += V) {
        Floats totals[T][V];
        EACH(t, T)
            EACH(v, V)
                totals[t][v] = from_zero ? Floats{} : read<Floats>(sums[t] + (first + v) * LANES);
#pragma GCC unroll 2
        for (int64_t k = 0; k < count; k++) {
            Floats m[V];
            EACH(v, V) m[v] = matrix(k, first + v);
            EACH(t, T)
                EACH(v, V) totals[t][v] = fused(m[v], splat(inputs[t][k]), totals[t][v]);
        }
        EACH(t, T)
            EACH(v, V) {
                const Floats total = totals[t][v];
                memcpy(sums[t] + (first + v) * LANES, &total, sizeof total);
            }
    }
    if constexpr (V > 1)
        add_weighted_rows<T, V / 2>(matrix, count, first, end, inputs, sums, from_zero);
}

NOINLINE inline void add_panel(const FloatPanel& panel, int vectors, int columns, int tokens,
                               const float* const* inputs, float* const* sums, bool from_zero) {
    with_count<FLOAT_TOKENS>(tokens, [&](auto n) INLINE {
        constexpr int T = decltype(n)::VALUE;
        add_weighted_rows<T, std::min(float_vectors(T), TILE_VECTORS)>(
            [&](int64_t k, int v) INLINE { return panel[k][v]; }, columns, 0, vectors, inputs, sums,
            from_zero);
    });
}

template <host::Type TYPE>
struct Float {
    static constexpr int VECTORS = 1, CHUNK = FLOAT_CHUNK, COLUMN_MULTIPLE = std::max(LANES, 8);
    static constexpr int SIZE = layout_of(TYPE).bytes, COPIED = TYPE == host::BF16 ? 2 : 4;
    static constexpr size_t INPUT_BYTES = CHUNK * sizeof(float);
    using Panel = FloatPanel;

    static int ticks(int vectors, int) { return vectors * (LANES + CHUNK * COPIED / 16); }

    static void prepare(const float* input, int columns, char* chunk) {
        memcpy(chunk, input, columns * sizeof(float));
    }

    // Rows of floats are often a power of two apart, and read side by side they would push one
    // another out of the cache. So each is first copied whole, and halves are widened on the way.
    NOINLINE static void unpack(const char* const* rows, int vectors, int64_t column, int columns,
                                Panel& panel, Prefetch& shared) {
        Prefetch prefetch = shared;
        alignas(64) char copy[LANES][CHUNK * COPIED];
        const char* copied[LANES];
        EACH(r, LANES) copied[r] = copy[r];
        for (int v = 0; v < vectors; v++) {
            for (int r = 0; r < LANES; r++) {
                prefetch.tick();
                const char* from = rows[v * LANES + r] + column * SIZE;
                EACH(i, CHUNK / LANES)
                    if (i * LANES < columns) {
                        if (TYPE == host::F16)
                            ((Floats*)copy[r])[i] = load_halves(from + 2 * LANES * i);
                        else
                            memcpy(copy[r] + SIZE * LANES * i, from + SIZE * LANES * i,
                                   SIZE * LANES);
                    }
            }
            for (int k = 0; k < columns; k += 16 / COPIED) {
                prefetch.tick();
                const Sixteen some = load_transposed(copied, k * COPIED);
                EACH(i, 4) {
                    if (TYPE == host::BF16) {
                        panel[k + 2 * i][v] = Floats(some.words[i] << 16);
                        panel[k + 2 * i + 1][v] = Floats(some.words[i] & 0xffff0000);
                    } else {
                        panel[k + i][v] = Floats(some.words[i]);
                    }
                }
            }
        }
        shared.address = prefetch.address;
    }

    INLINE static void multiply(const Chunk& chunk, Panel& panel, Prefetch& prefetch) {
        unpack(chunk.rows, chunk.vectors, chunk.column, chunk.columns, panel, prefetch);
        in_parts(chunk.token_count, FLOAT_TOKENS, [&](int first, int count) INLINE {
            const float* inputs[FLOAT_TOKENS];
            float* sums[FLOAT_TOKENS];
            for (int t = 0; t < count; t++) {
                inputs[t] = (const float*)(chunk.tokens[first + t].input + chunk.input_offset);
                sums[t] = (float*)chunk.sums[first + t];
            }
            add_panel(panel, chunk.vectors, chunk.columns, count, inputs, sums, false);
        });
    }
};

}  // namespace
