// GGUF's weight formats. Each gives a block's 32 signed integers, and the bits of its scale.
#pragma once
#include <immintrin.h>

#include <cstring>

#include "kernels.h"

namespace {

template <class T>
inline T read(const char* from) {
    T value;
    memcpy(&value, from, sizeof value);
    return value;
}

// The low halves of 16 bytes, then their high halves.
inline __m256i nibbles(const char* from) {
    __m256i both = _mm256_broadcastsi128_si256(read<__m128i>(from));
    return _mm256_srlv_epi64(both, _mm256_setr_epi64x(0, 0, 4, 4)) & _mm256_set1_epi8(15);
}

struct HalfScaled {
    static constexpr int CHAINS = 1;
    static uint16_t scale_bits(const char* block) { return read<uint16_t>(block); }
    static __m256 scales(__m128i bits) { return _mm256_cvtph_ps(bits); }
};

struct Q8_0 : HalfScaled {
    static constexpr int BYTES = 34;
    static __m256i values(const char* block) { return read<__m256i>(block + 2); }
};

struct Q4_0 : HalfScaled {
    static constexpr int BYTES = 18;
    static __m256i values(const char* block) {
        return _mm256_sub_epi8(nibbles(block + 2), _mm256_set1_epi8(8));
    }
};

struct Q5_0 : HalfScaled {
    static constexpr int BYTES = 22;
    // Bit i of a 32-bit word is the fifth bit of value i. Without it the value is 16 lower.
    static __m256i values(const char* block) {
        constexpr int64_t BYTE = 0x0101010101010101;
        __m256i bytes = _mm256_shuffle_epi8(_mm256_set1_epi32(read<int32_t>(block + 2)),
                                            _mm256_setr_epi64x(0, BYTE, 2 * BYTE, 3 * BYTE));
        __m256i bits = bytes & _mm256_set1_epi64x(int64_t(0x8040201008040201));
        __m256i unset = _mm256_cmpeq_epi8(bits, _mm256_setzero_si256());
        return nibbles(block + 6) | (unset & _mm256_set1_epi8(-16));
    }
};

// Four-bit floats, doubled to make them integers, and a power of two, halved to match.
struct MXFP4 {
    static constexpr int BYTES = 17;
    static constexpr int CHAINS = 2;  // llama.cpp sums even and odd blocks apart.
    static uint16_t scale_bits(const char* block) { return read<uint8_t>(block); }
    static __m256 scales(__m128i bits) {
        __m256i exponent = _mm256_cvtepu16_epi32(bits);
        __m256i normal = _mm256_slli_epi32(_mm256_sub_epi32(exponent, _mm256_set1_epi32(1)), 23);
        __m256i subnormal = _mm256_sllv_epi32(_mm256_set1_epi32(1 << 21), exponent);
        __m256i tiny = _mm256_cmpgt_epi32(_mm256_set1_epi32(2), exponent);
        return _mm256_castsi256_ps(_mm256_blendv_epi8(normal, subnormal, tiny));
    }
    static __m256i values(const char* block) {
        __m128i table = _mm_setr_epi8(0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12);
        return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(table), nibbles(block + 1));
    }
};

}  // namespace
