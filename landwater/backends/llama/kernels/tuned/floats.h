// Products with float weights, whose inner loop serves attention too.
#pragma once
#include <algorithm>

#include "../definition/weights.h"
#include "tile.h"

namespace {

// For each of T tokens and each vector from `first` to `end`, and for k from 0 to `count` in order:
// `sum = fused(matrix(k, vector), factors[token][k], sum)`. It takes V vectors at once, or fewer.
template <int T, int V, class Matrix>
INLINE inline void add_weighted_rows(Matrix matrix, int count, int first, int end,
                                     const float* const* factors, float* const* sums, bool fresh) {
    for (; first + V <= end; first += V) {
        Floats totals[T][V];
        EACH(t, T) EACH(v, V) totals[t][v] = fresh ? Floats{} : read<Floats>(sums[t] + (first + v) * LANES);
#pragma GCC unroll 2
        for (int64_t k = 0; k < count; k++) {
            Floats m[V];
            EACH(v, V) m[v] = matrix(k, first + v);
            EACH(t, T) EACH(v, V) totals[t][v] = fused(m[v], splat(factors[t][k]), totals[t][v]);
        }
        EACH(t, T) EACH(v, V) {
            const Floats total = totals[t][v];
            memcpy(sums[t] + (first + v) * LANES, &total, sizeof total);
        }
    }
    if constexpr (V > 1) add_weighted_rows<T, V / 2>(matrix, count, first, end, factors, sums, fresh);
}

constexpr int FLOAT_TOKENS = 6;

// As many vectors as the registers hold, and no more than it takes to keep the multipliers busy.
constexpr int float_vectors(int tokens) {
    return tokens == 1 ? 8 : tokens == 2 || REGISTERS >= 32 ? 4 : 2;
}

template <host::Type TYPE>
struct Float {
    static constexpr int VECTORS = 1, TOKENS = FLOAT_TOKENS, SIZE = layout_of(TYPE).bytes;
    static constexpr int CHUNK = PANEL_BYTES / TILE_ROWS / sizeof(float), COLUMN_MULTIPLE = 16 / SIZE;
    static constexpr size_t INPUT_BYTES = CHUNK * sizeof(float);
    using Panel = Floats[CHUNK][TILE_VECTORS];

    static int ticks(int vectors, int) { return vectors * CHUNK / COLUMN_MULTIPLE; }

    static void prepare(const float* input, int columns, char* chunk) {
        memcpy(chunk, input, columns * sizeof(float));
    }

    __attribute__((noinline)) static void unpack(const char* const* rows, int vectors, int64_t column,
                       int columns, Panel& panel, Prefetch& shared) {
        Prefetch prefetch = shared;
        for (int v = 0; v < vectors; v++, rows += LANES)
            for (int k = 0; k < columns; k += COLUMN_MULTIPLE) {
                prefetch.tick();
                const Sixteen bytes = load_transposed(rows, (column + k) * SIZE);
                EACH(i, 4) {
                    const Words word = bytes.words[i];
                    if constexpr (TYPE == host::F32) {
                        panel[k + i][v] = Floats(word);
                    } else if constexpr (TYPE == host::F16) {
                        split_halves(word, panel[k + 2 * i][v], panel[k + 2 * i + 1][v]);
                    } else {
                        panel[k + 2 * i][v] = Floats(word << 16);
                        panel[k + 2 * i + 1][v] = Floats(word & 0xffff0000);
                    }
                }
            }
        shared.address = prefetch.address;
    }

    static void multiply(const Panel& panel, int vectors, int columns, const Token* tokens, int count,
                         size_t offset, TileSums* sums, Prefetch&);
};

using FloatPanel = Float<host::F32>::Panel;

__attribute__((noinline)) inline void add_panel(const FloatPanel& panel, int vectors, int columns, int tokens,
                      const float* const* inputs, float* const* sums, bool fresh) {
    with_count<FLOAT_TOKENS>(tokens, [&](auto n) INLINE {
        constexpr int T = decltype(n)::VALUE;
        add_weighted_rows<T, std::min(float_vectors(T), TILE_VECTORS)>(
            [&](int64_t k, int v) INLINE { return panel[k][v]; }, columns, 0, vectors, inputs, sums, fresh);
    });
}

template <host::Type TYPE>
void Float<TYPE>::multiply(const Panel& panel, int vectors, int columns, const Token* tokens,
                           int count, size_t offset, TileSums* sums, Prefetch&) {
    const float* inputs[TOKENS];
    float* outputs[TOKENS];
    for (int t = 0; t < count; t++)
        inputs[t] = (const float*)(tokens[t].input + offset), outputs[t] = (float*)sums[t];
    add_panel(panel, vectors, columns, count, inputs, outputs, false);
}

}  // namespace
