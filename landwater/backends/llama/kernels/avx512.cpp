// AVX-512 VNNI: 32 rows by 2 tokens, and three instructions for 64 products.
//
// `vpdpbusd` wants one side unsigned, so weights are raised by 128. An activation's second word
// is -128 times the sum of its group, and the dot product starts from there.
#include "tile.h"

namespace {

// A panel is two vectors tall. Some CPUs load only one such vector a cycle, and with a lower panel
// they would wait for the tokens' words.
struct Avx512 {
    struct Floats {
        __m512 top, bottom;
        Floats operator+(Floats other) const { return {top + other.top, bottom + other.bottom}; }
        Floats operator*(float factor) const { return {top * factor, bottom * factor}; }
    };
    struct Weights {
        __m512i top, bottom;
    };
    static constexpr int ROWS = 32, TOKENS_AT_ONCE = 2, GROUPS_AT_ONCE = 4;

    static __m256i first_words(__m256i values) { return values; }
    static __m256i second_words(__m256i values) {
        __m256i zero = _mm256_setzero_si256();
        return _mm256_sub_epi32(zero, _mm256_dpbusd_epi32(zero, _mm256_set1_epi8(-128), values));
    }

    template <class Row>
    static void transpose(Row row, Weights* groups) {
        transpose_half(row, 0, groups, &Weights::top);
        transpose_half(row, 16, groups, &Weights::bottom);
    }

    template <class Row>
    INLINE static void transpose_half(Row row, int first, Weights* groups, __m512i Weights::*half) {
        __m512i a[8], b[8];
        UNROLLED for (int i = 0; i < 8; i++) {
            int r = first + i + (i & 4);  // Rows 0 to 3 go with 4 to 7, and 8 to 11 with 12 to 15.
            a[i] = _mm512_inserti64x4(_mm512_castsi256_si512(row(r)), row(r + 4), 1) ^
                   _mm512_set1_epi8(-128);
        }
        UNROLLED for (int i = 0; i < 8; i += 2) {
            b[i] = _mm512_unpacklo_epi32(a[i], a[i + 1]);
            b[i + 1] = _mm512_unpackhi_epi32(a[i], a[i + 1]);
        }
        UNROLLED for (int i = 0; i < 8; i += 2) {
            int from = (i & 4) + (i >> 1 & 1);
            a[i] = _mm512_unpacklo_epi64(b[from], b[from + 2]);
            a[i + 1] = _mm512_unpackhi_epi64(b[from], b[from + 2]);
        }
        UNROLLED for (int g = 0; g < 4; g++) {
            groups[g].*half = _mm512_shuffle_i32x4(a[g], a[g + 4], 0x88);
            groups[g + 4].*half = _mm512_shuffle_i32x4(a[g], a[g + 4], 0xdd);
        }
    }

    // Keeps the compiler from loading the weights again for each token.
    static Weights hold(const Weights& weights) {
        __m512i top = weights.top, bottom = weights.bottom;
        asm("" : "+v"(top), "+v"(bottom));
        return {top, bottom};
    }

    static Floats dot(const Weights& weights, const ActivationBlock& x, int group) {
        __m512i values = _mm512_set1_epi32(x.words[0][group]);
        __m512i start = _mm512_set1_epi32(x.words[1][group]);
        return {_mm512_cvtepi32_ps(_mm512_dpbusd_epi32(start, weights.top, values)),
                _mm512_cvtepi32_ps(_mm512_dpbusd_epi32(start, weights.bottom, values))};
    }

    static Floats fma(Floats a, Floats b, Floats c) {
        return {_mm512_fmadd_ps(a.top, b.top, c.top), _mm512_fmadd_ps(a.bottom, b.bottom, c.bottom)};
    }

    static void store(float* to, Floats values, int count) {
        uint64_t mask = (uint64_t(1) << count) - 1;
        _mm512_mask_storeu_ps(to, mask, values.top);
        if (count > 16) _mm512_mask_storeu_ps(to + 16, mask >> 16, values.bottom);
    }
};

}  // namespace

const InstructionSet AVX512_VNNI = describe<Avx512>();
