// The recurrent layers of Qwen3.5: a short causal convolution, and the gated delta rule.
#pragma once
#include "functions.h"

namespace {

// Each channel has its own taps, which are added in order. A part is a token.
inline void convolve(const Tensor& result, Span tokens, char*) {
    const Tensor &input = *result.sources[0], &taps = *result.sources[1];
    const int64_t width = taps.shape[0], history = input.shape[0];
    for (int64_t index = tokens.start; index < tokens.end; index++) {
        const int64_t token = index % result.shape[1], sequence = index / result.shape[1];
        const float *x = row(input, 0, sequence, 0) + token, *w = (float*)taps.data;
        float* y = row(result, token, sequence, 0);
        for (int64_t channel = 0; channel < result.shape[0]; channel++) {
            float sum = 0;
            for (int64_t i = 0; i < width; i++)
                sum = fmaf(x[channel * history + i], w[channel * width + i], sum);
            y[channel] = sum;
        }
    }
}

// A part is one head of one sequence. The result holds all outputs, and then all new states.
inline void delta_rule(const Tensor& result, Span parts, char*) {
    const Tensor &queries = *result.sources[0], &keys = *result.sources[1];
    const Tensor &values = *result.sources[2], &states = *result.sources[5];
    const int64_t size = values.shape[0], heads = values.shape[1], tokens = values.shape[2];
    const int64_t sequences = values.shape[3];
    const float scale = 1 / sqrtf(size);
    for (int64_t part = parts.start; part < parts.end; part++) {
        const int64_t head = part % heads, sequence = part / heads;
        const float* before = row(states, 0, head, sequence);
        float* state = (float*)result.data + (sequences * tokens * heads + part * size) * size;
        for (int64_t token = 0; token < tokens; token++, before = state) {
            auto at = [&](const Tensor& t) {
                return row(t, head % t.shape[1], token, sequence / (sequences / t.shape[3]));
            };
            const float *q = at(queries), *k = at(keys), *v = at(values);
            const float decay = exponential(*at(*result.sources[3])),
                        beta = *at(*result.sources[4]);
            float* output = row(result, sequence * tokens + token, 0, 0) + head * size;
            for (int64_t j = 0; j < size; j++) {  // For now, the output holds each row's change.
                const float* old = before + j * size;
                float recalled = sum_of(size, [=](int64_t i) { return old[i] * k[i]; });
                output[j] = (v[j] - decay * recalled) * beta;
            }
            for (int64_t j = 0; j < size; j++) {
                const float *old = before + j * size, change = output[j];
                float* now = state + j * size;
                fill(now, size, [=](int64_t i) { return fmaf(k[i], change, old[i] * decay); });
                output[j] = sum_of(size, [=](int64_t i) { return now[i] * q[i]; }) * scale;
            }
        }
    }
}

inline RowKernel delta_rule_kernel(const Tensor& result) {
    const Tensor& values = *result.sources[2];
    bool one_state = result.parameters[0] == 1, one_decay = result.sources[3]->shape[0] == 1;
    if (!one_state || !one_decay) return {};
    return {values.shape[1] * values.shape[3], 0, delta_rule};
}

}  // namespace
