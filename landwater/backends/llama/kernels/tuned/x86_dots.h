// Two ways to sum integer products on an x86 CPU that has no dot-product instruction.
// The including file defines `multiply_shorts` (vpmaddwd), `multiply_bytes` (vpmaddubsw) and
// `keep`.
#pragma once
#include "instruction_set.h"

namespace {

// For weights of eight bits, whose byte products would saturate: both sides have 16 bits.
struct WideDot {
    using Integer = int16_t;
    static constexpr int VECTORS = REGISTERS / 8, TOKENS = 6;
    static constexpr int bias(Range) { return 0; }

    // Four bytes make two steps: the first and third, then the second and fourth.
    INLINE static void widen(Words bytes, Words& even, Words& odd) {
        even = Words(Shorts(bytes << 8) >> 8), odd = Words(Shorts(bytes) >> 8);
    }
    INLINE static void reorder(int16_t* integers) {
        typedef uint64_t Fours __attribute__((vector_size(4 * LANES)));
        EACH(i, BLOCK / (2 * LANES)) {
            Fours x = read<Fours>(integers + 2 * LANES * i), changes = (x ^ x >> 16) & 0xffff0000;
            x ^= changes | changes << 16;
            memcpy(integers + 2 * LANES * i, &x, sizeof x);
        }
    }

    template <int STEPS, int T>
    INLINE static void add(Ints (&sums)[T][VECTORS], const Words (*weights)[VECTORS],
                           const char* const* inputs) {
        each_step(0, STEPS, sums, weights, inputs, [](Ints sum, Ints w, Ints x, bool first) INLINE {
            return keep(first ? multiply_shorts(w, x) : sum + multiply_shorts(w, x));
        });
    }
};

// For smaller weights: byte products, of which RUN steps can be summed in 16 bits.
template <int RUN>
struct NarrowDot {
    using Integer = int8_t;
    static constexpr int VECTORS = REGISTERS / 8, TOKENS = RUN == 8 ? 5 : 3;
    static constexpr int bias(Range range) { return -range.lowest; }

    template <int STEPS, int T>
    INLINE static void add(Ints (&sums)[T][VECTORS], const Words (*weights)[VECTORS],
                           const char* const* inputs) {
        EACH(run, (STEPS + RUN - 1) / RUN) {
            Ints parts[T][VECTORS] = {};
            each_step(run * RUN, std::min(STEPS, (run + 1) * RUN), parts, weights, inputs,
                      [](Ints sum, Ints w, Ints x, bool) INLINE {
                          return keep(Ints(Shorts(sum) + Shorts(multiply_bytes(w, x))));
                      });
            EACH(t, T)
                EACH(v, VECTORS) sums[t][v] += multiply_shorts(parts[t][v], splat(0x10001));
        }
    }
};

template <host::Type TYPE>
struct WithoutDotProduct {
    static constexpr Range RANGE = integer_range(TYPE);
    static constexpr int FITS = INT16_MAX / (2 * 127 * (RANGE.highest - RANGE.lowest));
    using Dot = std::conditional_t < FITS<2, WideDot, NarrowDot<FITS >= 8 ? 8 : FITS >= 4 ? 4 : 2>>;
    static constexpr ProductKernel KERNEL = kernel_of<Quantized<TYPE, Dot>>();
};

}  // namespace
