// Each row times a number of its own, as when experts are weighed. ggml does not vectorize this.
#pragma once
#include <algorithm>

#include "host.h"

struct Scaling {
    const host::Tensor& result;
    const int threads;

    static bool takes(const host::Tensor& result) {
        const host::Tensor &input = *result.sources[0], &factors = *result.sources[1];
        return result.type == host::F32 && input.type == host::F32 && factors.type == host::F32 &&
               factors.shape[0] == 1 && input.strides[0] == sizeof(float) &&
               std::equal(factors.shape + 1, factors.shape + 4, input.shape + 1);
    }

    size_t work_bytes() const { return 0; }

    void compute(const host::Functions&, const host::Thread& thread) const {
        const int64_t rows = row_count(result), end = rows * (thread.index + 1) / threads;
        for (int64_t i = rows * thread.index / threads; i < end; i++) {
            const float *input = row(*result.sources[0], i), factor = *row(*result.sources[1], i);
            std::transform(input, input + result.shape[0], row(result, i),
                           [=](float value) { return value * factor; });
        }
    }
};
