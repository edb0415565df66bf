// AVX-512 VNNI: 16 rows by 3 tokens, and three instructions for 64 products.
//
// `vpdpbusd` wants one side unsigned, so weights are raised by 128. An activation's second word
// is -128 times the sum of its group, and the dot product starts from there.
#include "tile.h"

namespace {

struct Avx512 {
    using Floats = __m512;
    using Weights = __m512i;
    static constexpr int ROWS = 16, TOKENS_AT_ONCE = 3, GROUPS_AT_ONCE = 8;

    static __m256i first_words(__m256i values) { return values; }
    static __m256i second_words(__m256i values) {
        __m256i zero = _mm256_setzero_si256();
        return _mm256_sub_epi32(zero, _mm256_dpbusd_epi32(zero, _mm256_set1_epi8(-128), values));
    }

    static void transpose(const __m256i* rows, Weights* groups) {
        __m512i a[8], b[8];
        UNROLLED for (int i = 0; i < 8; i++) {
            int r = i + (i & 4);  // Rows 0 to 3 go with 4 to 7, and 8 to 11 with 12 to 15.
            a[i] = _mm512_inserti64x4(_mm512_castsi256_si512(rows[r]), rows[r + 4], 1) ^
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
            groups[g] = _mm512_shuffle_i32x4(a[g], a[g + 4], 0x88);
            groups[g + 4] = _mm512_shuffle_i32x4(a[g], a[g + 4], 0xdd);
        }
    }

    // Keeps the compiler from loading the weights again for each token.
    static Weights hold(Weights weights) {
        asm("" : "+v"(weights));
        return weights;
    }

    static Floats dot(Weights weights, const ActivationBlock& x, int group) {
        __m512i dots = _mm512_set1_epi32(x.words[1][group]);
        // Compilers spend an instruction and a register on this broadcast.
        asm("vpdpbusd %2%{1to16%}, %1, %0" : "+v"(dots) : "v"(weights), "m"(x.words[0][group]));
        return _mm512_cvtepi32_ps(dots);
    }

    static Floats fma(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }

    static void store(float* to, Floats values, int count) {
        _mm512_mask_storeu_ps(to, (1u << count) - 1, values);
    }
};

}  // namespace

const InstructionSet AVX512_VNNI = describe<Avx512>();
