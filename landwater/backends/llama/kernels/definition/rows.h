// Every operation but products and attention. Each instruction set compiles this same code.
//
// A compiler may vectorize these loops but not reorder their sums, so the width of its vectors
// cannot change a result.
#pragma once
#include <algorithm>

#include "recurrent.h"
#include "rope.h"

namespace {

// Calls `visit(output, row_of)` for each row, where `row_of(source)` is the matching row of a
// source. A source with fewer rows is repeated.
template <class Visit>
INLINE inline void for_rows(const Tensor& result, Span rows, Visit visit) {
    int64_t i = rows.start % result.shape[1], outer = rows.start / result.shape[1];
    int64_t j = outer % result.shape[2], k = outer / result.shape[2];
    for (int64_t index = rows.start; index < rows.end; index++) {
        visit(row(result, i, j, k), [&](int source) INLINE {
            const Tensor& t = *result.sources[source];
            auto wrap = [](int64_t at, int64_t size) {
                return at < size ? at : size == 1 ? 0 : at % size;
            };
            return row(t, wrap(i, t.shape[1]), wrap(j, t.shape[2]), wrap(k, t.shape[3]));
        });
        if (++i == result.shape[1] && (i = 0, ++j == result.shape[2])) j = 0, k++;
    }
}

template <float FUNCTION(float)>
void unary(const Tensor& result, Span rows, char*) {
    for_rows(result, rows, [&](float* y, auto row_of) {
        const float* x = row_of(0);
        fill(y, result.shape[0], [=](int64_t i) INLINE { return FUNCTION(x[i]); });
    });
}

inline float add(float a, float b) { return a + b; }
inline float subtract(float a, float b) { return a - b; }
inline float times(float a, float b) { return a * b; }
inline float divide(float a, float b) { return a / b; }
inline float relu(float x) { return x < 0 ? 0 : x; }

// The second operand's rows are repeated along the first's.
template <float FUNCTION(float, float)>
void binary(const Tensor& result, Span rows, char*) {
    const int64_t count = result.shape[0], period = result.sources[1]->shape[0];
    for_rows(result, rows, [&](float* y, auto row_of) {
        const float *a = row_of(0), *b = row_of(1), only = *b;
        if (period == 1) return fill(y, count, [=](int64_t i) { return FUNCTION(a[i], only); });
        for (int64_t at = 0; at < count; at += period)
            fill(y + at, period, [=](int64_t i) { return FUNCTION(a[at + i], b[i]); });
    });
}

inline void scale(const Tensor& result, Span rows, char*) {
    const float factor = parameter(result, 0), bias = parameter(result, 1);
    for_rows(result, rows, [&](float* y, auto row_of) {
        const float* x = row_of(0);
        fill(y, result.shape[0], [=](int64_t i) { return fmaf(x[i], factor, bias); });
    });
}

// A gated unit. With one source, the gates are one half of each row and the values the other.
template <host::Gate KIND>
void gated(const Tensor& result, Span rows, char*) {
    const int64_t count = result.shape[0], swapped = result.parameters[1] ? count : 0;
    const float alpha = parameter(result, 2), limit = parameter(result, 3);
    for_rows(result, rows, [&](float* y, auto row_of) {
        const float* gates = result.sources[1] ? row_of(0) : row_of(0) + swapped;
        const float* values = result.sources[1] ? row_of(1) : row_of(0) + count - swapped;
        fill(y, count, [=](int64_t i) INLINE {
            float gate = gates[i], value = values[i];
            if (KIND != host::SWIGLU_OAI)
                return (KIND == host::GEGLU ? gelu(gate) : silu(gate)) * value;
            gate = gate > limit ? limit : gate;
            value = value > limit ? limit : value;
            value = value < -limit ? -limit : value;
            return gate / (1 + exponential(-alpha * gate)) * (value + 1);
        });
    });
}

inline void sum_rows(const Tensor& result, Span rows, char*) {
    for_rows(result, rows, [&](float* y, auto row_of) {
        const float* x = row_of(0);
        *y = sum_of(result.sources[0]->shape[0], [=](int64_t i) { return x[i]; });
    });
}

inline void rms_norm(const Tensor& result, Span rows, char*) {
    const int64_t count = result.shape[0];
    for_rows(result, rows, [&](float* y, auto row_of) {
        const float* x = row_of(0);
        const float mean = sum_of<double>(count, [=](int64_t i) { return x[i] * x[i]; }) / count;
        const float factor = 1 / sqrtf(mean + parameter(result, 0));
        fill(y, count, [=](int64_t i) { return x[i] * factor; });
    });
}

inline void softmax(const Tensor& result, Span rows, char*) {
    const int64_t count = result.shape[0];
    for_rows(result, rows, [&](float* y, auto row_of) {
        const float* x = row_of(0);
        float top = -INFINITY;
        for (int64_t i = 0; i < count; i++) top = x[i] > top ? x[i] : top;
        fill(y, count, [=](int64_t i) { return x[i] - top; });
        const float factor = 1 / exponentiate(y, count);
        fill(y, count, [=](int64_t i) { return y[i] * factor; });
    });
}

// Of equal numbers the earlier comes first. ggml leaves that to the C++ library.
inline void argsort(const Tensor& result, Span rows, char* scratch) {
    struct Entry {
        uint64_t key;
        bool operator<(const Entry& other) const { return key < other.key; }
    };
    auto* entries = (Entry*)scratch;
    const int64_t count = result.shape[0];
    const uint32_t descending = result.parameters[0] ? ~0u : 0;
    for_rows(result, rows, [&](float* y, auto row_of) {
        const float* x = row_of(0);
        for (int64_t i = 0; i < count; i++) {
            uint32_t bits = bits_of(x[i] == x[i] ? x[i] + 0.f : INFINITY);
            uint32_t rank = bits >> 31 ? ~bits : bits | 1u << 31;
            entries[i].key = uint64_t(rank ^ descending) << 32 | i;
        }
        std::sort(entries, entries + count);
        for (int64_t i = 0; i < count; i++) ((int32_t*)y)[i] = int32_t(entries[i].key);
    });
}

inline RowKernel row_kernel(const Tensor& result) {
    auto by_row = [&](decltype(RowKernel::compute) compute, size_t scratch_bytes = 0) {
        for (const Tensor* source : result.sources)
            if (source && !has_float_rows(*source)) return RowKernel{};
        if (result.op != host::ARGSORT && !has_float_rows(result)) return RowKernel{};
        return RowKernel{row_count(result), scratch_bytes, compute};
    };
    switch (result.op) {
        case host::ADD: return by_row(binary<add>);
        case host::SUB: return by_row(binary<subtract>);
        case host::MUL: return by_row(binary<times>);
        case host::DIV: return by_row(binary<divide>);
        case host::SCALE: return by_row(scale);
        case host::SUM_ROWS: return by_row(sum_rows);
        case host::RMS_NORM: return by_row(rms_norm);
        case host::ARGSORT: return by_row(argsort, result.shape[0] * sizeof(uint64_t));
        case host::ROPE: return rope_kernel(result);
        case host::SSM_CONV: return by_row(convolve);
        case host::GATED_DELTA_NET: return delta_rule_kernel(result);
        case host::SOFT_MAX: {  // A router's. It has no mask, sinks or scale.
            bool plain = !result.sources[1] && !result.sources[2] && parameter(result, 0) == 1;
            return plain ? by_row(softmax) : RowKernel{};
        }
        case host::GLU:
            switch (result.parameters[0]) {
                case host::GEGLU: return by_row(gated<host::GEGLU>);
                case host::SWIGLU: return by_row(gated<host::SWIGLU>);
                case host::SWIGLU_OAI: return by_row(gated<host::SWIGLU_OAI>);
                default: return {};
            }
        case host::UNARY:
            switch (result.parameters[0]) {
                case host::TANH: return by_row(unary<hyperbolic_tangent>);
                case host::RELU: return by_row(unary<relu>);
                case host::SIGMOID: return by_row(unary<sigmoid>);
                case host::GELU: return by_row(unary<gelu>);
                case host::SILU: return by_row(unary<silu>);
                case host::EXP: return by_row(unary<exponential>);
                case host::SOFTPLUS: return by_row(unary<softplus>);
                default: return {};
            }
        default: return {};
    }
}

}  // namespace
