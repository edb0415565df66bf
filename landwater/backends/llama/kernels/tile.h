// A tile's product, for any instruction set `Set` (avx512.cpp, avx2.cpp) and weight format `F`.
// Registers hold sums for `VECTORS` vectors of rows, `TOKENS` tokens and `GROUPS_A_PASS` groups.
// All is in an unnamed namespace, so that code for one CPU is never linked in for another.
#pragma once
#include "formats.h"

#define EACH(i, count) _Pragma("GCC unroll 16") for (int i = 0; i < (count); i++)
#define INLINE __attribute__((always_inline))

namespace {

inline int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

// What one pass reads of a block. Panels and tokens hold all the blocks of one pass, then of the
// next, so that a pass reads adjacent memory and nothing else.
template <class Set>
struct PanelBlock {
    static constexpr int ROWS = Set::VECTORS * Set::LANES, PASSES = GROUPS / Set::GROUPS_A_PASS;
    typename Set::Weights groups[Set::GROUPS_A_PASS][Set::VECTORS];
    typename Set::Floats scales[Set::VECTORS];
};

template <class Set>
struct InputBlock {  // Two words a group, whose meaning the instruction set chooses.
    int32_t words[2][Set::GROUPS_A_PASS];
    float scale;
};

// Two ways to ask for the next tile's weights a little at a time, so that memory and arithmetic
// overlap. Each spreads `bytes` over some passes, which together read some blocks.
constexpr int PREFETCH_TOKENS = 36;  // The last. What came earlier would leave the cache again.

struct PrefetchByBlock {
    uintptr_t address, stride;
    PrefetchByBlock(const char* start, size_t bytes, int64_t, int64_t blocks)
        : address(uintptr_t(start)), stride(least(64, bytes / (2 * blocks) + 1)) {}
    void at_pass() {}
    void at_block() {
        EACH(i, 2) __builtin_prefetch((const void*)(address + i * stride), 0, 2);
        address += 2 * stride;
    }
};

// With many passes the above would ask for each line many times. On a Skylake, with the weights
// mapped from a file, that takes longer than the arithmetic.
struct PrefetchByPass {
    uintptr_t address, step;
    PrefetchByPass(const char* start, size_t bytes, int64_t passes, int64_t)
        : address(uintptr_t(start)), step((bytes + 64 * passes - 1) / (64 * passes) * 64) {}
    void at_pass() {
        for (uintptr_t end = address + step; address < end; address += 64)
            __builtin_prefetch((const void*)address, 0, 2);
    }
    void at_block() {}
};

// A panel that would pass the last row repeats it.
template <class Set, class F>
void pack(const Tile& tile, int64_t first, PanelBlock<Set>* panel) {
    constexpr int G = Set::GROUPS_A_PASS;
    const int64_t blocks = tile.blocks;
    const char* rows[PanelBlock<Set>::ROWS];
    for (int r = 0; r < PanelBlock<Set>::ROWS; r++)
        rows[r] = tile.weights + least(first + r, tile.rows - 1) * tile.row_bytes;
    for (int64_t b = 0; b < blocks; b++)
        EACH(v, Set::VECTORS) {
            auto row = [&](int r) INLINE {
                const char* block = rows[v * Set::LANES + r] + b * F::BYTES;
                uint16_t bits = F::scale_bits(block);
                memcpy((char*)&panel[b].scales[v] + 2 * r, &bits, 2);
                return F::values(block);
            };
            Set::transpose(row, [&](int g, auto weights) INLINE {
                panel[g / G * blocks + b].groups[g % G][v] = weights;
            });
        }
    // The scales are widened in place, and later: to read scalars just written as a vector stalls.
    for (int64_t b = 0; b < blocks; b++)
        EACH(v, Set::VECTORS) {
            char* scales = (char*)&panel[b].scales[v];
            for (int i = Set::LANES / 8 - 1; i >= 0; i--)
                _mm256_store_ps((float*)scales + 8 * i, F::scales(read<__m128i>(scales + 16 * i)));
            for (int pass = 1; pass < PanelBlock<Set>::PASSES; pass++)
                panel[pass * blocks + b].scales[v] = panel[b].scales[v];
        }
}

// One panel times N tokens. A pass over the blocks adds up as many groups as the registers hold.
template <class Set, int CHAINS, int N, bool FETCH>
void multiply_panel(const Tile& tile, const PanelBlock<Set>* panel, int64_t row,
                    const Token* tokens, typename Set::Prefetch& shared_prefetch) {
    using Floats = typename Set::Floats;
    constexpr int G = Set::GROUPS_A_PASS, VECTORS = Set::VECTORS;
    auto prefetch = shared_prefetch;
    Floats totals[N][VECTORS][GROUPS];
    EACH(chain, CHAINS)
        EACH(pass, PanelBlock<Set>::PASSES) {
            Floats sums[N][VECTORS][G], scales[N][VECTORS];
            const InputBlock<Set>* x[N];
            const int64_t start = pass * tile.blocks;
            EACH(t, N) x[t] = (const InputBlock<Set>*)tokens[t].input + start + chain;
            EACH(t, N) EACH(v, VECTORS) EACH(g, G) sums[t][v][g] = Floats{};
            if (FETCH) prefetch.at_pass();
            for (int64_t b = chain; b < tile.blocks; b += CHAINS) {
                const PanelBlock<Set>* w = panel + start + b;
                if (FETCH) prefetch.at_block();
                EACH(v, VECTORS) {
                    Floats scale = w->scales[v];
                    asm("" : "+v"(scale));  // One load, not one for each token.
                    EACH(t, N) scales[t][v] = scale * x[t]->scale;
                }
                EACH(g, G) EACH(t, N) EACH(v, VECTORS)
                    Set::add_dots(sums[t][v][g], scales[t][v], w->groups[g][v], x[t]->words[0][g],
                                  x[t]->words[1][g]);
                EACH(t, N) x[t] += CHAINS;
            }
            EACH(t, N) EACH(v, VECTORS) EACH(g, G) {
                Floats& total = totals[t][v][pass * G + g];
                total = chain ? total + sums[t][v][g] : sums[t][v][g];
            }
        }
    EACH(t, N)
        EACH(v, VECTORS) {
            const Floats* s = totals[t][v];  // Added in the order of llama.cpp's horizontal sum.
            Floats result = ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]));
            int64_t first = row + v * Set::LANES, left = tile.rows - first;
            float* output = tokens[t].output + tile.first_row;
            if (left >= Set::LANES) memcpy(output + first, &result, sizeof result);
            else for (int r = 0; r < left; r++) output[first + r] = result[r];
        }
    shared_prefetch = prefetch;
}

template <class Set, class F>
void multiply_as(const Tile& tile, const Tile& next, PanelBlock<Set>* panels) {
    constexpr int ROWS = PanelBlock<Set>::ROWS, TOKENS = Set::TOKENS;
    static_assert(TOKENS <= 3);
    const int64_t size = tile.blocks * PanelBlock<Set>::PASSES;
    int64_t count = (tile.rows + ROWS - 1) / ROWS;
    for (int64_t p = 0; p < count; p++) pack<Set, F>(tile, p * ROWS, panels + p * size);

    int64_t calls = count * ((least(tile.token_count, PREFETCH_TOKENS) + TOKENS - 1) / TOKENS);
    typename Set::Prefetch prefetch(next.weights, next.rows * next.row_bytes,
                                    calls * F::CHAINS * PanelBlock<Set>::PASSES, calls * size);
    for (int64_t t = 0; t < tile.token_count; t += TOKENS) {
        int64_t left = tile.token_count - t;
        auto multiply = left > PREFETCH_TOKENS ? multiply_panel<Set, F::CHAINS, TOKENS, false>
                        : left >= TOKENS       ? multiply_panel<Set, F::CHAINS, TOKENS, true>
                        : left == 2            ? multiply_panel<Set, F::CHAINS, 2, true>
                                               : multiply_panel<Set, F::CHAINS, 1, true>;
        for (int64_t p = 0; p < count; p++)
            multiply(tile, panels + p * size, p * ROWS, tile.tokens + t, prefetch);
    }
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
void prepare(const QuantizedBlock* from, int64_t first, int64_t count, int64_t blocks,
             char* input) {
    for (int64_t b = 0; b < count; b++) {
        __m256i values = read<__m256i>((const char*)from[b].values);
        __m256i words[2] = {Set::first_words(values), Set::second_words(values)};
        EACH(pass, PanelBlock<Set>::PASSES) {
            auto& to = ((InputBlock<Set>*)input)[pass * blocks + first + b];
            constexpr size_t BYTES = sizeof to.words[0];
            EACH(i, 2) memcpy(to.words[i], (const char*)&words[i] + pass * BYTES, BYTES);
            to.scale = _cvtsh_ss(from[b].scale);
        }
    }
}

template <class Set>
constexpr InstructionSet describe() {
    constexpr int PASSES = PanelBlock<Set>::PASSES;
    return {PanelBlock<Set>::ROWS, Set::TILE_BYTES, PASSES * sizeof(PanelBlock<Set>),
            PASSES * sizeof(InputBlock<Set>), prepare<Set>, multiply<Set>};
}

}  // namespace
