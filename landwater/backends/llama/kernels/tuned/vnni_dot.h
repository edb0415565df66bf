// AVX-512 VNNI sums 64 byte products in one instruction. It wants the weights unsigned.
#pragma once
#include "avx512.h"

#include "instruction_set.h"

namespace {

struct VnniDot {
    using Integer = int8_t;
    static constexpr int VECTORS = 4, TOKENS = 6;
    static constexpr int bias(Range range) { return -range.lowest; }

    template <int STEPS, int T>
    INLINE static void add(Ints (&sums)[T][VECTORS], const Words (*weights)[VECTORS],
                           const char* const* inputs) {
        each_step(0, STEPS, sums, weights, inputs, [](Ints sum, Ints w, Ints x, bool) INLINE {
            return keep(Ints(_mm512_dpbusd_epi32(__m512i(sum), __m512i(w), __m512i(x))));
        });
    }
};

}  // namespace
