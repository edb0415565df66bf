// Elementary functions and sums, from operations whose results IEEE 754 fixes.
//
// The C library's exp, log, sin and cos differ between systems in their last bits, so none is used.
// Nothing here branches on a value, which lets a compiler vectorize the loops that call it.
#pragma once
#include <math.h>

#include "../kernels.h"

#ifdef __clang__
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif
#define INLINE __attribute__((always_inline))

namespace {

constexpr double LN_2 = 0.6931471805599453, TWO_PI = 6.283185307179586;
// Adding this rounds a small float to an integer, ties to even, and leaves it in the low bits.
constexpr float ROUNDER = 12582912;
constexpr uint16_t MASKED = 0xfc00;  // Minus infinity as a half.

INLINE inline uint32_t bits_of(float x) { return read<uint32_t>(&x); }
INLINE inline float float_of(uint32_t bits) { return read<float>(&bits); }

inline float from_half(uint16_t half) {
    uint32_t exponent = half >> 10 & 31, fraction = half & 1023;
    uint32_t normal = (exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13;
    return float_of((exponent ? normal : bits_of(fraction * 0x1p-24f)) | (half & 0x8000u) << 16);
}

// Within 3 units in the last place. It is 0 below -80, since subnormal numbers are slow.
INLINE inline float exponential(float x) {
    float rounded = fmaf(x, 1.44269504f, ROUNDER), n = rounded - ROUNDER;
    float r = fmaf(n, 2.12194440e-4f, fmaf(n, -0.693359375f, x));  // x less n times ln 2
    float p = fmaf(fmaf(fmaf(1 / 720.f, r, 1 / 120.f), r, 1 / 24.f), r, 1 / 6.f);
    p = fmaf(fmaf(fmaf(p, r, 0.5f), r, 1), r, 1) * float_of((bits_of(rounded) + 127) << 23);
    p = x > 88 ? INFINITY : p;
    return x < -80 ? 0 : p;
}

inline double precise_exponential(double x) {  // For x within 700 of 0.
    double n = floor(x / LN_2), r = x - n * LN_2, sum = 1;
    for (int k = 20; k > 0; k--) sum = 1 + sum * r / k;
    return ldexp(sum, int(n));
}

inline double logarithm(double x) {  // For a positive x.
    int exponent;
    double fraction = frexp(x, &exponent);
    if (fraction < 0.75) fraction *= 2, exponent--;
    double z = (fraction - 1) / (fraction + 1), sum = 0;
    for (int k = 23; k > 0; k -= 2) sum = sum * z * z + 1.0 / k;
    return 2 * z * sum + exponent * LN_2;
}

INLINE inline void sine_and_cosine(double x, double& sine, double& cosine) {
    x -= TWO_PI * ((x * (1 / TWO_PI) + 0x1.8p52) - 0x1.8p52);
    sine = cosine = 1;
#pragma GCC unroll 10
    for (int k = 20; k > 0; k -= 2) {
        sine = 1 - sine * (x * x * (1.0 / (k * (k + 1))));
        cosine = 1 - cosine * (x * x * (1.0 / (k * (k - 1))));
    }
    sine *= x;
}

INLINE inline float hyperbolic_tangent(float x) {
    float e = exponential(-2 * fabsf(x));
    return copysignf((1 - e) / (1 + e), x);
}

INLINE inline float sigmoid(float x) { return 1 / (1 + exponential(-x)); }
INLINE inline float silu(float x) { return x / (1 + exponential(-x)); }
INLINE inline float gelu(float x) {  // The tanh form.
    return x / (1 + exponential(-1.59576912f * x * fmaf(0.044715f * x, x, 1)));
}
inline float softplus(float x) { return x < 20 ? float(logarithm(1.0 + exponential(x))) : x; }

// The sum of term(0) to term(count - 1). Term i goes to partial sum i % 16, in order. Then the
// upper half of the partial sums is added to the lower, until one is left.
template <class Number = float, class Term>
INLINE inline Number sum_of(int64_t count, Term term) {
    Number sums[16] = {};
    int64_t start = 0;
    for (; start + 16 <= count; start += 16) {
#pragma GCC unroll 1
        for (int i = 0; i < 16; i++) sums[i] += term(start + i);
    }
    for (int i = 0; start + i < count; i++) sums[i] += term(start + i);
    for (int i = 0; i < 8; i++) sums[i] += sums[i + 8];
    for (int i = 0; i < 4; i++) sums[i] += sums[i + 4];
    return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

// output[i] = value(i), where value(i) may read output[i] but no other.
template <class Value>
INLINE inline void fill(float* output, int64_t count, Value value) {
    INDEPENDENT for (int64_t i = 0; i < count; i++)
        output[i] = value(i);
}

inline double exponentiate(float* values, int64_t count) {
    fill(values, count, [=](int64_t i) { return exponential(values[i]); });
    return sum_of<double>(count, [=](int64_t i) { return values[i]; });
}

constexpr int BLOCK = 32;

// Rounds a block of activations to integers from -127 to 127, and returns their scale. A block that
// holds an infinity or a NaN has that as its scale, so every product with it is NaN.
template <class Integer>
INLINE inline float quantize(const float* input, Integer* integers) {
    int32_t largest = 0;
#pragma GCC unroll 1
    for (int i = 0; i < BLOCK; i++) {
        int32_t size = bits_of(input[i]) & 0x7fffffff;
        largest = size > largest ? size : largest;
    }
    const float top = float_of(largest);
    if (!(top > 1e-30f && top < INFINITY)) {
        memset(integers, 0, BLOCK * sizeof(Integer));
        return top / 127;
    }
    const float factor = 127 / top;
    INDEPENDENT for (int i = 0; i < BLOCK; i++)
        integers[i] = Integer(bits_of(fmaf(input[i], factor, ROUNDER)) - bits_of(ROUNDER));
    return top / 127;
}

}  // namespace
