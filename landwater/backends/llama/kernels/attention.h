// Attention, shared out among ggml's threads. A job is some queries of one lane and one key head.
#pragma once
#include <algorithm>

#include "definition/functions.h"

namespace {

class Attention {
    static constexpr int64_t MAX_QUERIES = 32;  // In a job.

    const Tensor &result, &queries, &keys, &values, &mask, *const sinks;
    const int64_t threads, group, cells;  // `group` query heads share each key head.
    const int64_t query_count, key_heads, parts;
    AttentionKernel kernel;

    int64_t count_parts() const {
        int64_t for_threads = least(ceil_div(2 * threads, key_heads), ceil_div(query_count, 4));
        return std::max(for_threads, ceil_div(query_count, MAX_QUERIES));
    }

    size_t score_bytes() const { return ceil_div(query_count, parts) * cells * sizeof(float); }
    size_t scratch_bytes() const {
        return whole_lines(score_bytes() + cells * (2 * sizeof(char*) + sizeof(uint16_t)));
    }

    void run(int64_t job, char* scratch) const {
        const int64_t lane = job / parts / keys.shape[2], key_head = job / parts % keys.shape[2];
        const Span part = share(query_count, job % parts, parts);
        auto* scores = (float*)scratch;
        auto **key_rows = (const char**)(scratch + score_bytes()), **value_rows = key_rows + cells;
        auto* seen = (uint16_t*)(value_rows + cells);
        auto mask_of = [&](int64_t token) {
            return (const uint16_t*)row(mask, token, 0, lane % mask.shape[3]);
        };

        memset(seen, 0, cells * sizeof *seen);
        for (int64_t token = part.start / group; token * group < part.end; token++) {
            const uint16_t* masked = mask_of(token);
            INDEPENDENT for (int64_t i = 0; i < cells; i++)
                seen[i] |= masked[i] ^ MASKED;
        }
        int64_t any = 0, end = cells;
        while (any < cells - 1 && !seen[any]) any++;
        while (end - 4 > any && !read<uint64_t>(seen + end - 4)) end -= 4;
        const int64_t first = any / CELL_MULTIPLE * CELL_MULTIPLE;
        const int64_t count = ceil_div(end - first, CELL_MULTIPLE) * CELL_MULTIPLE;
        // A cell that no query sees may hold anything, even NaN, so a seen one stands in for it.
        const char* first_key = (char*)row(keys, 0, key_head, lane);
        const char* first_value = (char*)row(values, 0, key_head, lane);
        for (int64_t i = 0; i < count; i++) {
            const int64_t cell = seen[first + i] ? first + i : any;
            key_rows[i] = first_key + cell * keys.strides[1];
            value_rows[i] = first_value + cell * values.strides[1];
        }

        Query list[MAX_QUERIES];
        for (int64_t i = part.start; i < part.end; i++) {
            const int64_t token = i / group, head = key_head * group + i % group;
            list[i - part.start] = {row(queries, token, head, lane), mask_of(token) + first,
                                    sinks ? ((float*)sinks->data)[head] : -INFINITY,
                                    row(result, head, token, lane)};
        }
        kernel.attend({int(keys.shape[0]), int(values.shape[0]), int(count),
                       int(part.end - part.start), parameter(result, 0), parameter(result, 2),
                       key_rows, value_rows, list, scores});
    }

   public:
    // As llama.cpp builds it for a cache of halves with a stream for each lane, without ALiBi.
    static bool is_defined(const Tensor& result) {
        const Tensor &q = *result.sources[0], &k = *result.sources[1], &v = *result.sources[2];
        const Tensor* mask = result.sources[3];
        return has_float_rows(q) && k.type == host::F16 && v.type == host::F16 && mask &&
               mask->type == host::F16 && mask->shape[2] == 1 && !result.sources[5] &&
               !parameter(result, 1) && k.shape[1] % CELL_MULTIPLE == 0 &&
               k.shape[2] == v.shape[2] && k.shape[3] == q.shape[3] && v.shape[3] == q.shape[3];
    }

    Attention(const InstructionSet& set, const Tensor& result, int threads)
        : result(result),
          queries(*result.sources[0]),
          keys(*result.sources[1]),
          values(*result.sources[2]),
          mask(*result.sources[3]),
          sinks(result.sources[4]),
          threads(threads),
          group(queries.shape[2] / keys.shape[2]),
          cells(keys.shape[1]),
          query_count(queries.shape[1] * group),
          key_heads(keys.shape[2] * keys.shape[3]),
          parts(count_parts()),
          kernel(set.attention) {
        if (keys.shape[0] % kernel.size_multiple || values.shape[0] % kernel.size_multiple)
            kernel = SCALAR.attention;
    }

    size_t work_bytes() const { return threads * scratch_bytes(); }

    void compute(char* work, const host::Thread& thread, const host::Functions&) const {
        for (int64_t job = thread.index; job < key_heads * parts; job += threads)
            run(job, work + thread.index * scratch_bytes());
    }
};

}  // namespace
