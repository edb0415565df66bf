// AVX2: 8 rows by 2 tokens, and five instructions for 32 products.
//
// The byte product `vpmaddubsw` saturates unless signs are moved for every pair of row and token.
// So both sides are widened to 16 bits beforehand: a group's even bytes, and its odd bytes.
#include "tile.h"

namespace {

struct Avx2 {
    using Floats = __m256;
    struct Weights {
        __m256i even, odd;
    };
    static constexpr int ROWS = 8, TOKENS_AT_ONCE = 2, GROUPS_AT_ONCE = 4;

    static __m256i first_words(__m256i values) { return second_words(_mm256_slli_epi16(values, 8)); }
    static __m256i second_words(__m256i values) { return _mm256_srai_epi16(values, 8); }

    template <class Row>
    static void transpose(Row row, Weights* groups) {
        __m256i a[8], b[8];
        UNROLLED for (int i = 0; i < 8; i += 2) {
            __m256i upper = row(i), lower = row(i + 1);
            b[i] = _mm256_unpacklo_epi32(upper, lower);
            b[i + 1] = _mm256_unpackhi_epi32(upper, lower);
        }
        UNROLLED for (int i = 0; i < 8; i += 2) {
            int from = (i & 4) + (i >> 1 & 1);
            a[i] = _mm256_unpacklo_epi64(b[from], b[from + 2]);
            a[i + 1] = _mm256_unpackhi_epi64(b[from], b[from + 2]);
        }
        UNROLLED for (int g = 0; g < 4; g++) {
            __m256i low = _mm256_permute2x128_si256(a[g], a[g + 4], 0x20);
            __m256i high = _mm256_permute2x128_si256(a[g], a[g + 4], 0x31);
            groups[g] = {first_words(low), second_words(low)};
            groups[g + 4] = {first_words(high), second_words(high)};
        }
    }

    // Keeps the compiler from loading the weights again for each token.
    static Weights hold(const Weights& weights) {
        __m256i even = weights.even, odd = weights.odd;
        asm("" : "+x"(even), "+x"(odd));
        return {even, odd};
    }

    static Floats dot(const Weights& weights, const ActivationBlock& x, int group) {
        __m256i even = _mm256_madd_epi16(weights.even, _mm256_set1_epi32(x.words[0][group]));
        __m256i odd = _mm256_madd_epi16(weights.odd, _mm256_set1_epi32(x.words[1][group]));
        return _mm256_cvtepi32_ps(_mm256_add_epi32(even, odd));
    }

    static Floats fma(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }

    static void store(float* to, Floats values, int count) {
        if (count == ROWS) return _mm256_storeu_ps(to, values);
        for (int r = 0; r < count; r++) to[r] = values[r];
    }
};

}  // namespace

const InstructionSet AVX2 = describe<Avx2>();
