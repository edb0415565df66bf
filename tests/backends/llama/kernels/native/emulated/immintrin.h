// The AVX-512 and AMX instructions that the kernels use, in plain C++ after Intel's manual, so that
// their logic is tested on any CPU. Put this folder first on the include path.
#pragma once
#include <math.h>

#include <cstdlib>

#define EMULATED_TILES
#include "definition/functions.h"
#include "tuned/amx_tiles.h"

typedef long long __m128i __attribute__((vector_size(16)));
typedef long long __m256i __attribute__((vector_size(32)));
typedef long long __m512i __attribute__((vector_size(64)));
typedef float __m512 __attribute__((vector_size(64)));

#define EMULATED __attribute__((noinline)) inline

namespace {

template <class T, class Vector>
T lane(const Vector& vector, int i) {
    return read<T>((const char*)&vector + i * sizeof(T));
}

template <class T, class Vector = __m512i, class Value>
Vector lanes(Value value) {
    T values[sizeof(Vector) / sizeof(T)];
    for (size_t i = 0; i < sizeof(Vector) / sizeof(T); i++) values[i] = value(i);
    return read<Vector>(values);
}

template <class T>  // Within each quarter, interleaves the low or the high halves of a and b.
__m512i unpack(__m512i a, __m512i b, int high) {
    constexpr int N = 16 / sizeof(T);
    return lanes<T>(
        [&](int i) { return lane<T>(i % 2 ? b : a, i / N * N + (high * N + i % N) / 2); });
}

EMULATED __m512i _mm512_unpacklo_epi32(__m512i a, __m512i b) { return unpack<int32_t>(a, b, 0); }
EMULATED __m512i _mm512_unpackhi_epi32(__m512i a, __m512i b) { return unpack<int32_t>(a, b, 1); }
EMULATED __m512i _mm512_unpacklo_epi64(__m512i a, __m512i b) { return unpack<int64_t>(a, b, 0); }
EMULATED __m512i _mm512_unpackhi_epi64(__m512i a, __m512i b) { return unpack<int64_t>(a, b, 1); }

EMULATED __m512 _mm512_fmadd_ps(__m512 a, __m512 b, __m512 c) {
    return lanes<float, __m512>([&](int i) { return fmaf(a[i], b[i], c[i]); });
}
EMULATED __m512 _mm512_cvtph_ps(__m256i a) {
    return lanes<float, __m512>([&](int i) { return from_half(lane<uint16_t>(a, i)); });
}
EMULATED __m256i _mm512_cvtepi32_epi16(__m512i a) {
    return lanes<uint16_t, __m256i>([&](int i) { return lane<uint32_t>(a, i); });
}
EMULATED __m512i _mm512_mask_broadcast_i32x4(__m512i kept, uint16_t mask, __m128i a) {
    return lanes<int32_t>(
        [&](int i) { return mask >> i & 1 ? lane<int32_t>(a, i % 4) : lane<int32_t>(kept, i); });
}
EMULATED __m512i _mm512_broadcast_i32x4(__m128i a) {
    return _mm512_mask_broadcast_i32x4(__m512i{}, 0xffff, a);
}
EMULATED __m512i _mm512_shuffle_epi8(__m512i a, __m512i b) {
    return lanes<int8_t>([&](int i) {
        int index = lane<int8_t>(b, i);
        return index < 0 ? 0 : lane<int8_t>(a, i / 16 * 16 + index % 16);
    });
}

template <class A, class B>
int64_t dot(const __m512i& a, const __m512i& b, int group, int size) {
    int64_t sum = 0;
    for (int i = group * size; i < (group + 1) * size; i++) sum += lane<A>(a, i) * lane<B>(b, i);
    return sum;
}

EMULATED __m512i _mm512_madd_epi16(__m512i a, __m512i b) {
    return lanes<int32_t>([&](int i) { return dot<int16_t, int16_t>(a, b, i, 2); });
}
EMULATED __m512i _mm512_maddubs_epi16(__m512i a, __m512i b) {
    return lanes<int16_t>(
        [&](int i) { return -least(-least(dot<uint8_t, int8_t>(a, b, i, 2), 32767), 32768); });
}
EMULATED __m512i _mm512_dpbusd_epi32(__m512i sums, __m512i a, __m512i b) {
    return lanes<int32_t>(
        [&](int i) { return lane<int32_t>(sums, i) + dot<uint8_t, int8_t>(a, b, i, 4); });
}

// As the CPU does, these stop the program at a tile that is not configured or does not fit.
thread_local TileConfiguration shapes;
thread_local int8_t tiles[8][16][64];

inline void require(bool holds) {
    if (!holds) abort();
}

inline void configure_tiles(const TileConfiguration& given) {
    for (int i = 0; i < 16; i++)
        require(given.rows[i] <= 16 * (i < 8) && given.row_bytes[i] <= 64 &&
                !given.rows[i] == !given.row_bytes[i]);
    shapes = given;
}
inline void release_tiles() { shapes = {}; }

template <int TILE>
EMULATED void load_tile(const void* from, int64_t stride) {
    require(shapes.rows[TILE]);
    for (int r = 0; r < shapes.rows[TILE]; r++)
        memcpy(tiles[TILE][r], (const char*)from + r * stride, shapes.row_bytes[TILE]);
}

template <int TILE>
EMULATED void store_tile(void* to, int64_t stride) {
    require(shapes.rows[TILE]);
    for (int r = 0; r < shapes.rows[TILE]; r++)
        memcpy((char*)to + r * stride, tiles[TILE][r], shapes.row_bytes[TILE]);
}

template <int RESULT, int LEFT, int RIGHT>
EMULATED void multiply_tiles() {
    require(shapes.rows[RESULT] == shapes.rows[LEFT] &&
            shapes.row_bytes[RESULT] == shapes.row_bytes[RIGHT] &&
            shapes.row_bytes[LEFT] == 4 * shapes.rows[RIGHT]);
    for (int m = 0; m < shapes.rows[RESULT]; m++)
        for (int n = 0; n < shapes.row_bytes[RESULT] / 4; n++) {
            int32_t sum = 0;
            for (int k = 0; k < shapes.row_bytes[LEFT]; k++)
                sum += tiles[LEFT][m][k] * tiles[RIGHT][k / 4][4 * n + k % 4];
            memcpy(&tiles[RESULT][m][4 * n], &sum, 4);
        }
}

}  // namespace
