// AVX2: five arithmetic instructions for 32 products.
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
    using Prefetch = PrefetchByPass;
    static constexpr int LANES = 8, VECTORS = 2, TOKENS = 2, GROUPS_A_PASS = 2;
    static constexpr int TILE_BYTES = 170 << 10;  // Zen 2 and 3 have 512 KB for two threads.

    static __m256i first_words(__m256i values) {
        return second_words(_mm256_slli_epi16(values, 8));
    }
    static __m256i second_words(__m256i values) { return _mm256_srai_epi16(values, 8); }

    // From 8 rows of 8 groups to 8 groups of 8 rows.
    template <class Row, class Store>
    INLINE static void transpose(Row row, Store store) {
        __m256i a[8], b[8];
        EACH(i, 8) a[i] = row(i);
        EACH(i, 4) {
            b[2 * i] = _mm256_unpacklo_epi32(a[2 * i], a[2 * i + 1]);
            b[2 * i + 1] = _mm256_unpackhi_epi32(a[2 * i], a[2 * i + 1]);
        }
        EACH(i, 4) {
            int from = i + (i & 2);
            a[2 * i] = _mm256_unpacklo_epi64(b[from], b[from + 2]);
            a[2 * i + 1] = _mm256_unpackhi_epi64(b[from], b[from + 2]);
        }
        EACH(g, 4) {
            __m256i low = _mm256_permute2x128_si256(a[g], a[g + 4], 0x20);
            __m256i high = _mm256_permute2x128_si256(a[g], a[g + 4], 0x31);
            store(g, Weights{first_words(low), second_words(low)});
            store(g + 4, Weights{first_words(high), second_words(high)});
        }
    }

    // All 16 registers are in use. Given intrinsics, compilers keep the weights in registers too,
    // and spill the sums.
    INLINE static void add_dots(Floats& sums, Floats scales, const Weights& weights, int even,
                                int odd) {
        __m256i dots, more;
        asm volatile(
            "vpmaddwd %[w_even], %[even], %[dots]\n"
            "vpmaddwd %[w_odd], %[odd], %[more]\n"
            "vpaddd %[more], %[dots], %[dots]\n"
            "vcvtdq2ps %[dots], %[dots]\n"
            "vfmadd231ps %[dots], %[scales], %[sums]"
            : [sums] "+x"(sums), [dots] "=&x"(dots), [more] "=&x"(more)
            : [w_even] "m"(weights.even), [w_odd] "m"(weights.odd), [scales] "x"(scales),
              [even] "x"(_mm256_set1_epi32(even)), [odd] "x"(_mm256_set1_epi32(odd)));
    }
};

}  // namespace

const InstructionSet AVX2 = describe<Avx2>();
