// Rotary positions, with YaRN's scaling and with several positions a token (M-RoPE).
// Angles are computed in double precision, and their sines and cosines rounded to floats.
#pragma once
#include "functions.h"

namespace {

struct Rope {
    const Tensor &result, &input = *result.sources[0];
    const int rotated = result.parameters[1], pairs = rotated / 2, mode = result.parameters[2];
    const int first = result.parameters[15];
    const int32_t* const sections = result.parameters + 11;
    const double base = parameter(result, 5), scale = parameter(result, 6);
    const double yarn = parameter(result, 7), given_size = parameter(result, 8);

    // With YaRN, llama.cpp gives a size of 1 as x * (1 / x), where x comes from the C library's
    // logarithm. That is taken as 1. Any other size may differ between systems.
    bool is_defined() const {
        bool known = mode == host::ADJACENT || mode == host::NEOX || mode == host::MROPE ||
                     mode == host::INTERLEAVED_MROPE;
        return known && has_float_rows(input) && pairs > 0 && base > 1 && base < INFINITY &&
               scale > 0 && (!yarn || fabs(given_size - 1) < 1e-6);
    }

    double size() const { return yarn ? 1 + 0.1 * logarithm(1 / scale) : given_size; }

    // The pair that makes this many turns over the context that the model was trained on.
    double pair_with_turns(double turns) const {
        return pairs * logarithm(result.parameters[4] / (turns * TWO_PI)) / logarithm(base);
    }

    void write_frequencies(double* frequencies) const {
        const double ratio = precise_exponential(-logarithm(base) / pairs);
        const float* divisors = result.sources[2] ? (float*)result.sources[2]->data : nullptr;
        double low = 0, high = 0, frequency = 1;
        if (yarn) {
            low = pair_with_turns(parameter(result, 9));
            high = pair_with_turns(parameter(result, 10));
            if (result.parameters[3] == 0) low = floor(low), high = ceil(high);
            low = fmax(low, 0), high = fmin(high, rotated - 1);
        }
        for (int i = 0; i < pairs; i++, frequency *= ratio) {
            double unscaled = 0;
            if (yarn) unscaled = yarn * (1 - fmin(1, fmax(0, (i - low) / fmax(0.001, high - low))));
            frequencies[i] = frequency * (scale * (1 - unscaled) + unscaled);
            if (divisors) frequencies[i] /= divisors[i];
        }
    }

    // Which of a token's positions turns this pair.
    int axis_of(int pair) const {
        if (!(mode & host::MROPE)) return 0;
        int place = pair % (sections[0] + sections[1] + sections[2] + sections[3]), axis = 0;
        if (mode == host::INTERLEAVED_MROPE) return place < 3 * sections[place % 3] ? place % 3 : 3;
        while (place >= sections[axis]) place -= sections[axis++];
        return axis;
    }

    size_t scratch_bytes() const { return pairs * (2 * sizeof(double) + 2 * sizeof(float)); }

    void rotate(Span tokens, char* scratch) const {
        const int count = pairs;
        double *frequencies = (double*)scratch, *angles = frequencies + count;
        float *sines = (float*)(angles + count), *cosines = sines + count;
        write_frequencies(frequencies);
        const double length = size();
        for (int64_t index = tokens.start; index < tokens.end; index++) {
            const int64_t token = index % input.shape[2], batch = index / input.shape[2];
            auto* positions = (const int32_t*)result.sources[1]->data + token;
            for (int i = 0; i < count; i++)
                angles[i] = positions[axis_of(i) * input.shape[2]] * frequencies[i];
            INDEPENDENT for (int i = 0; i < count; i++) {
                double sine, cosine;
                sine_and_cosine(angles[i], sine, cosine);
                sines[i] = sine * length, cosines[i] = cosine * length;
            }
            for (int64_t head = 0; head < input.shape[1]; head++) {
                float *x = row(input, head, token, batch), *y = row(result, head, token, batch);
                if (x != y) memcpy(y, x, input.shape[0] * sizeof(float));
                auto turn = [=](int i, float& a, float& b) INLINE {
                    float u = a, v = b;
                    a = fmaf(u, cosines[i], -v * sines[i]), b = fmaf(u, sines[i], v * cosines[i]);
                };
                y += first;
                if (mode == host::ADJACENT) {
                    INDEPENDENT for (int i = 0; i < count; i++)
                        turn(i, y[2 * i], y[2 * i + 1]);
                } else {
                    INDEPENDENT for (int i = 0; i < count; i++)
                        turn(i, y[i], y[i + count]);
                }
            }
        }
    }
};

inline RowKernel rope_kernel(const Tensor& result) {
    if (!Rope{result}.is_defined()) return {};
    return {result.shape[2] * result.shape[3], Rope{result}.scratch_bytes(),
            [](const Tensor& r, Span tokens, char* scratch) { Rope{r}.rotate(tokens, scratch); }};
}

}  // namespace
