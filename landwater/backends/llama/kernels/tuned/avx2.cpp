// AVX2, with FMA and F16C.
#include <immintrin.h>

constexpr int LANES = 8, REGISTERS = 16;
#include "vectors.h"

namespace {

inline Floats fused(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
inline Floats load_halves(const char* from) { return _mm256_cvtph_ps(read<__m128i>(from)); }

inline Words look_up(const int8_t* levels, Words bytes) {
    return Words(
        _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(read<__m128i>(levels)), __m256i(bytes)));
}

inline void split_halves(Words pairs, Floats& low, Floats& high) {
    static constexpr int8_t EVEN_THEN_ODD[16] = {0, 1, 4, 5, 8,  9,  12, 13,
                                                 2, 3, 6, 7, 10, 11, 14, 15};
    const __m256i order = _mm256_broadcastsi128_si256(read<__m128i>(EVEN_THEN_ODD));
    const __m256i sorted =
        _mm256_permute4x64_epi64(_mm256_shuffle_epi8(__m256i(pairs), order), 0xd8);
    low = _mm256_cvtph_ps(_mm256_castsi256_si128(sorted));
    high = _mm256_cvtph_ps(_mm256_extracti128_si256(sorted, 1));
}

inline Sixteen load_transposed(const char* const* rows, size_t offset) {
    __m256i a[4], b[4];
    EACH(i, 4)
        a[i] = _mm256_loadu2_m128i((const __m128i*)(rows[i + 4] + offset),
                                   (const __m128i*)(rows[i] + offset));
    EACH(i, 2) {
        b[i] = _mm256_unpacklo_epi32(a[2 * i], a[2 * i + 1]);
        b[i + 2] = _mm256_unpackhi_epi32(a[2 * i], a[2 * i + 1]);
    }
    return {{Words(_mm256_unpacklo_epi64(b[0], b[1])), Words(_mm256_unpackhi_epi64(b[0], b[1])),
             Words(_mm256_unpacklo_epi64(b[2], b[3])), Words(_mm256_unpackhi_epi64(b[2], b[3]))}};
}

INLINE inline Ints multiply_shorts(Ints a, Ints b) {
    return Ints(_mm256_madd_epi16(__m256i(a), __m256i(b)));
}
INLINE inline Ints multiply_bytes(Ints a, Ints b) {
    return Ints(_mm256_maddubs_epi16(__m256i(a), __m256i(b)));
}

// Stops the compiler from regrouping integer sums, which would overflow the registers.
INLINE inline Ints keep(Ints x) {
    asm volatile("" : "+x"(x));
    return x;
}

}  // namespace

#include "x86_dots.h"

const InstructionSet AVX2 = instruction_set<WithoutDotProduct>();
