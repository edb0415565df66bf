// A tile's product, for any instruction set `Set` (avx512.cpp, avx2.cpp) and weight format `F`.
// All is in an unnamed namespace, so that code for one CPU is never linked in for another.
#pragma once
#include "formats.h"

#define UNROLLED _Pragma("GCC unroll 16")
#define INLINE __attribute__((always_inline))

namespace {

inline int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

template <class Set>
struct PanelBlock {
    typename Set::Weights groups[GROUPS];
    typename Set::Floats scales;
};

// Asks for the next tile's weights a little at each step, so that memory and arithmetic overlap.
struct Prefetch {
    static constexpr int STEPS = 2;  // For each block.
    uintptr_t address, stride;
    void step() {
        __builtin_prefetch((const void*)address, 0, 2);
        address += stride;
    }
};

// A panel that would pass the last row repeats it.
template <class Set, class F>
void pack(const Tile& tile, int64_t first, PanelBlock<Set>* panel) {
    const char* rows[Set::ROWS];
    for (int r = 0; r < Set::ROWS; r++)
        rows[r] = tile.weights + least(first + r, tile.rows - 1) * tile.row_bytes;
    for (int64_t b = 0, blocks = tile.blocks; b < blocks; b++) {
        auto row = [&](int r) INLINE {
            const char* block = rows[r] + b * F::BYTES;
            uint16_t bits = F::scale_bits(block);
            memcpy((char*)&panel[b].scales + 2 * r, &bits, 2);
            return F::values(block);
        };
        Set::transpose(row, panel[b].groups);
    }
    // Widened in place, and later: a vector read of scalars just written would stall.
    for (int64_t b = 0; b < tile.blocks; b++)
        for (int i = Set::ROWS / 8 - 1; i >= 0; i--) {
            char* scales = (char*)&panel[b].scales;
            _mm256_store_ps((float*)scales + 8 * i, F::scales(read<__m128i>(scales + 16 * i)));
        }
}

// One panel times N tokens. The sums of `Set::GROUPS_AT_ONCE` groups stay in registers.
template <class Set, int CHAINS, int N>
void multiply_panel(const PanelBlock<Set>* panel, int64_t blocks, const Token* tokens,
                    int64_t first_row, int64_t rows, Prefetch& shared_prefetch) {
    using Floats = typename Set::Floats;
    constexpr int G = Set::GROUPS_AT_ONCE;
    Prefetch prefetch = shared_prefetch;
    Floats totals[N][GROUPS];
    UNROLLED for (int chain = 0; chain < CHAINS; chain++)
        UNROLLED for (int first = 0; first < GROUPS; first += G) {
            Floats sums[N][G];
            UNROLLED for (int t = 0; t < N; t++)
                UNROLLED for (int g = 0; g < G; g++) sums[t][g] = Floats{};
            for (int64_t b = chain; b < blocks; b += CHAINS) {
                UNROLLED for (int line = 0; line < Prefetch::STEPS; line++) prefetch.step();
                Floats scales[N];
                UNROLLED for (int t = 0; t < N; t++)
                    scales[t] = panel[b].scales * tokens[t].input[b].scale;
                UNROLLED for (int g = 0; g < G; g++) {
                    auto weights = Set::hold(panel[b].groups[first + g]);
                    UNROLLED for (int t = 0; t < N; t++) {
                        Floats dots = Set::dot(weights, tokens[t].input[b], first + g);
                        sums[t][g] = Set::fma(scales[t], dots, sums[t][g]);
                    }
                }
            }
            UNROLLED for (int t = 0; t < N; t++)
                UNROLLED for (int g = 0; g < G; g++)
                    totals[t][first + g] = chain ? totals[t][first + g] + sums[t][g] : sums[t][g];
        }
    UNROLLED for (int t = 0; t < N; t++) {
        const Floats* s = totals[t];  // Added in the order of llama.cpp's horizontal sum.
        Floats result = ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]));
        Set::store(tokens[t].output + first_row, result, least(rows, Set::ROWS));
    }
    shared_prefetch = prefetch;
}

// Takes the tokens N at a time, and those left over by fewer.
template <class Set, int CHAINS, int N = Set::TOKENS_AT_ONCE>
void multiply_tokens(const Tile& tile, int64_t t, const PanelBlock<Set>* panels, Prefetch& prefetch) {
    for (; t + N <= tile.token_count; t += N)
        for (int64_t row = 0; row < tile.rows; row += Set::ROWS)
            multiply_panel<Set, CHAINS, N>(panels + row / Set::ROWS * tile.blocks, tile.blocks,
                                           tile.tokens + t, tile.first_row + row, tile.rows - row,
                                           prefetch);
    if constexpr (N > 1) multiply_tokens<Set, CHAINS, N - 1>(tile, t, panels, prefetch);
}

template <class Set, class F>
void multiply_as(const Tile& tile, const Tile& next, PanelBlock<Set>* panels) {
    int64_t count = 0;
    for (int64_t row = 0; row < tile.rows; row += Set::ROWS)
        pack<Set, F>(tile, row, panels + count++ * tile.blocks);
    int64_t steps = count * tile.blocks * ((tile.token_count - 1) / Set::TOKENS_AT_ONCE + 1);
    steps *= GROUPS / Set::GROUPS_AT_ONCE * Prefetch::STEPS;
    int64_t stride = least(64, next.rows * next.row_bytes / steps + 1);
    Prefetch prefetch{uintptr_t(next.weights), uintptr_t(stride)};
    multiply_tokens<Set, F::CHAINS>(tile, 0, panels, prefetch);
}

template <class Set>
void multiply(const Tile& tile, const Tile& next, void* room) {
    auto* panels = static_cast<PanelBlock<Set>*>(room);
    switch (tile.format) {
        case Format::Q8_0: return multiply_as<Set, Q8_0>(tile, next, panels);
        case Format::Q4_0: return multiply_as<Set, Q4_0>(tile, next, panels);
        case Format::Q5_0: return multiply_as<Set, Q5_0>(tile, next, panels);
        case Format::MXFP4: return multiply_as<Set, MXFP4>(tile, next, panels);
    }
}

template <class Set>
void prepare(const QuantizedBlock* from, int64_t blocks, ActivationBlock* to) {
    for (int64_t b = 0; b < blocks; b++) {
        __m256i values = read<__m256i>((const char*)from[b].values);
        _mm256_storeu_si256((__m256i*)to[b].words[0], Set::first_words(values));
        _mm256_storeu_si256((__m256i*)to[b].words[1], Set::second_words(values));
        to[b].scale = _cvtsh_ss(from[b].scale);
    }
}

template <class Set>
constexpr InstructionSet describe() {
    return {Set::ROWS, sizeof(PanelBlock<Set>), prepare<Set>, multiply<Set>};
}

}  // namespace
