// AVX-512 VNNI: three arithmetic instructions for 64 products.
//
// `vpdpbusd` wants one side unsigned, so weights are raised by 128. An activation's second word
// is -128 times the sum of its group, and the dot product starts from there.
#include "tile.h"

namespace {

struct Avx512 {
    using Floats = __m512;
    using Weights = __m512i;
    using Prefetch = PrefetchByBlock;
    static constexpr int LANES = 16, VECTORS = 1, TOKENS = 3, GROUPS_A_PASS = 8;
    static constexpr int TILE_BYTES = 320 << 10;

    static __m256i first_words(__m256i values) { return values; }
    static __m256i second_words(__m256i values) {
        __m256i zero = _mm256_setzero_si256();
        return _mm256_sub_epi32(zero, _mm256_dpbusd_epi32(zero, _mm256_set1_epi8(-128), values));
    }

    // From 16 rows of 8 groups to 8 groups of 16 rows.
    template <class Row, class Store>
    INLINE static void transpose(Row row, Store store) {
        __m512i a[8], b[8];
        EACH(i, 8) {
            int r = i + (i & 4);  // Rows 0 to 3 go with 4 to 7, and 8 to 11 with 12 to 15.
            a[i] = _mm512_inserti64x4(_mm512_castsi256_si512(row(r)), row(r + 4), 1) ^
                   _mm512_set1_epi8(-128);
        }
        EACH(i, 4) {
            b[2 * i] = _mm512_unpacklo_epi32(a[2 * i], a[2 * i + 1]);
            b[2 * i + 1] = _mm512_unpackhi_epi32(a[2 * i], a[2 * i + 1]);
        }
        EACH(i, 4) {
            int from = i + (i & 2);
            a[2 * i] = _mm512_unpacklo_epi64(b[from], b[from + 2]);
            a[2 * i + 1] = _mm512_unpackhi_epi64(b[from], b[from + 2]);
        }
        EACH(g, 4) {
            store(g, _mm512_shuffle_i32x4(a[g], a[g + 4], 0x88));
            store(g + 4, _mm512_shuffle_i32x4(a[g], a[g + 4], 0xdd));
        }
    }

    INLINE static void add_dots(Floats& sums, Floats scales, Weights weights, int values,
                                int start) {
        asm("" : "+v"(weights));  // One load, not one for each token.
        __m512i dots =
            _mm512_dpbusd_epi32(_mm512_set1_epi32(start), weights, _mm512_set1_epi32(values));
        sums = _mm512_fmadd_ps(scales, _mm512_cvtepi32_ps(dots), sums);
    }
};

}  // namespace

const InstructionSet AVX512_VNNI = describe<Avx512>();
