// The vector operations of AVX-512 (F, BW and VL), for avx512.cpp, avx512_vnni.cpp and amx.cpp.
#pragma once
#include <immintrin.h>

constexpr int LANES = 16, REGISTERS = 32;
#include "vectors.h"

namespace {

inline Floats fused(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
inline Floats load_halves(const char* from) { return _mm512_cvtph_ps(read<__m256i>(from)); }

inline Words look_up(const int8_t* levels, Words bytes) {
    return Words(
        _mm512_shuffle_epi8(_mm512_broadcast_i32x4(read<__m128i>(levels)), __m512i(bytes)));
}

inline void split_halves(Words pairs, Floats& low, Floats& high) {
    low = _mm512_cvtph_ps(_mm512_cvtepi32_epi16(__m512i(pairs)));
    high = _mm512_cvtph_ps(_mm512_cvtepi32_epi16(__m512i(pairs >> 16)));
}

inline Sixteen load_transposed(const char* const* rows, size_t offset) {
    __m512i a[4], b[4];
    EACH(i, 4) {
        auto quarter = [&](int q) INLINE { return read<__m128i>(rows[4 * q + i] + offset); };
        a[i] = _mm512_broadcast_i32x4(quarter(0));
        EACH(q, 3) a[i] = _mm512_mask_broadcast_i32x4(a[i], 0xf0 << 4 * q, quarter(q + 1));
    }
    EACH(i, 2) {
        b[i] = _mm512_unpacklo_epi32(a[2 * i], a[2 * i + 1]);
        b[i + 2] = _mm512_unpackhi_epi32(a[2 * i], a[2 * i + 1]);
    }
    return {{Words(_mm512_unpacklo_epi64(b[0], b[1])), Words(_mm512_unpackhi_epi64(b[0], b[1])),
             Words(_mm512_unpacklo_epi64(b[2], b[3])), Words(_mm512_unpackhi_epi64(b[2], b[3]))}};
}

INLINE inline Ints multiply_shorts(Ints a, Ints b) {
    return Ints(_mm512_madd_epi16(__m512i(a), __m512i(b)));
}
INLINE inline Ints multiply_bytes(Ints a, Ints b) {
    return Ints(_mm512_maddubs_epi16(__m512i(a), __m512i(b)));
}

// Stops the compiler from regrouping integer sums, which would overflow the registers.
INLINE inline Ints keep(Ints x) {
#ifdef __AVX512F__  // The tests also build this with the instructions emulated.
    asm volatile("" : "+v"(x));
#endif
    return x;
}

}  // namespace
