// One matrix product, dense or by experts, shared out among ggml's threads.
//
// First all threads prepare the tokens and sort them by expert. After one barrier they take tiles
// until none is left. Nothing is allocated or serial, and all state is in ggml's work buffer.
#pragma once
#include <algorithm>

#include "kernels.h"

namespace {

class Product {
    static constexpr int64_t TILES_PER_THREAD = 8;  // So that the threads end together.
    static constexpr int64_t MIN_TILE_TOKENS = 24;  // Fewer would not repay unpacking the weights.

    const Tensor &result, &weights, &input, *const ids;
    const int64_t threads, columns, rows, experts, inputs, outputs;
    ProductKernel kernel;
    int64_t chunks, tile_rows, row_tiles, token_tiles;

    // In the work buffer.
    char* activations = nullptr;  // The first chunk of every input, then the second, and so on.
    Token* tokens = nullptr;      // Sorted by expert.
    Span* spans = nullptr;        // Each expert's part of them.

    char* chunk_of(int64_t input, int64_t chunk = 0) const {
        return activations + (chunk * inputs + input) * kernel.chunk_bytes;
    }

    void prepare(int thread) const {
        const Span part = share(inputs * chunks, thread, threads);
        for (int64_t at = part.start; at < part.end;) {
            const int64_t index = at / chunks;
            const float* values = row(input, index);
            for (int64_t chunk = at % chunks; chunk < chunks && at < part.end; chunk++, at++) {
                int64_t first = chunk * kernel.chunk_columns;
                kernel.prepare(values + first, least(kernel.chunk_columns, columns - first),
                               chunk_of(index, chunk));
            }
        }
    }

    void list_dense(int thread) const {
        const Span part = share(outputs, thread, threads);
        for (int64_t i = part.start; i < part.end; i++) tokens[i] = {chunk_of(i), row(result, i)};
        if (thread == 0) spans[0] = {0, outputs};
    }

    template <class Visit>
    void for_each_choice(Visit visit) const {
        for (int64_t token = 0; token < ids->shape[1]; token++)
            for (int64_t slot = 0; slot < ids->shape[0]; slot++)
                visit(*(int32_t*)(ids->data + token * ids->strides[1] + slot * ids->strides[0]),
                      token, slot);
    }

    // A counting sort, in which each thread places the tokens of its share of the experts.
    void list_by_expert(int thread) const {
        const Span part = share(experts, thread, threads);
        const int64_t first = part.start, end = part.end;
        if (first == end) return;
        int64_t start = 0;
        std::fill(spans + first, spans + end, Span{0, 0});
        for_each_choice([&](int32_t expert, int64_t, int64_t) {
            if (expert >= first && expert < end) spans[expert].end++;
            start += expert >= 0 && expert < first;
        });
        for (int64_t expert = first; expert < end; expert++) {
            int64_t count = spans[expert].end;
            spans[expert] = {start, start};
            start += count;
        }
        for_each_choice([&](int32_t expert, int64_t token, int64_t slot) {
            bool unused = expert < 0 && first == 0;  // ggml gives zeros for expert -1.
            if (!unused && (expert < first || expert >= end)) return;
            float* output = row(result, slot, token, 0);
            if (unused) return void(memset(output, 0, rows * sizeof(float)));
            int64_t from = token * input.shape[1] + slot % input.shape[1];
            tokens[spans[expert].end++] = {chunk_of(from), output};
        });
    }

    // The tile that has this number. One past the end, or without tokens, has no rows.
    Tile tile(int64_t number) const {
        const int64_t expert = number / (row_tiles * token_tiles);
        if (expert >= experts) return {};
        const Span all = spans[expert];
        const Span part = share(all.end - all.start, number % token_tiles, token_tiles);
        if (part.start == part.end) return {};
        const int64_t first = number / token_tiles % row_tiles * tile_rows;
        return {weights.data + expert * weights.strides[2] + first * weights.strides[1],
                weights.strides[1],
                columns,
                first,
                least(tile_rows, rows - first),
                tokens + all.start + part.start,
                part.end - part.start,
                inputs * kernel.chunk_bytes};
    }

   public:
    static bool is_defined(const Tensor& result) {
        const Tensor &weights = *result.sources[0], &input = *result.sources[1];
        bool dense = result.op == host::MUL_MAT, hinted = dense && result.parameters[1];
        if (hinted || (dense && weights.shape[2] != 1) || weights.shape[3] != 1) return false;
        return has_float_rows(input) && weights.shape[0] && SCALAR.product(weights.type).multiply;
    }

    Product(const InstructionSet& set, const Tensor& result, int threads)
        : result(result),
          weights(*result.sources[0]),
          input(*result.sources[1]),
          ids(result.op == host::MUL_MAT_ID ? result.sources[2] : nullptr),
          threads(threads),
          columns(weights.shape[0]),
          rows(weights.shape[1]),
          experts(weights.shape[2]),
          inputs(row_count(input)),
          outputs(row_count(result)),
          kernel(set.product(weights.type)) {
        if (columns % kernel.column_multiple) kernel = SCALAR.product(weights.type);
        chunks = ceil_div(columns, kernel.chunk_columns);
        // If the tallest tiles are too few for the threads, they get lower, and then share out the
        // tokens too.
        const int64_t wanted = threads == 1 ? 1 : ceil_div(TILES_PER_THREAD * threads, experts);
        const int64_t unit = kernel.row_multiple, each = outputs / experts;
        tile_rows = unit * std::clamp<int64_t>(rows / unit / wanted, 1, TILE_ROWS / unit);
        row_tiles = ceil_div(rows, tile_rows);
        const int64_t for_balance = least(each / MIN_TILE_TOKENS, ceil_div(wanted, row_tiles));
        const int64_t for_none_idle = least(each / 2, ceil_div(threads, experts * row_tiles));
        token_tiles = std::max<int64_t>({1, for_balance, for_none_idle});
    }

    size_t work_bytes() const {
        return threads * kernel.scratch_bytes + outputs * sizeof(Token) + experts * sizeof(Span) +
               inputs * chunks * kernel.chunk_bytes;
    }

    void compute(char* work, const host::Thread& thread, const host::Functions& ggml) {
        char* scratch = work + thread.index * kernel.scratch_bytes;
        tokens = (Token*)(work + threads * kernel.scratch_bytes);
        spans = (Span*)(tokens + outputs);
        activations = (char*)(spans + experts);

        prepare(thread.index);
        ids ? list_by_expert(thread.index) : list_dense(thread.index);
        if (thread.index == 0) ggml.set_counter(thread.pool, threads);
        ggml.barrier(thread.pool);

        // A thread takes whichever tile is next. With NUMA it keeps to the pages that it touched
        // first: its share of a dense matrix, as in llama.cpp, or every nth tile of the experts.
        const bool fixed = ggml.is_numa(), adjacent = fixed && !ids;
        const int64_t tiles = experts * row_tiles * token_tiles;
        auto [number, end] =
            adjacent ? share(tiles, thread.index, threads) : Span{thread.index, tiles};
        for (Tile current = tile(number), next; number < end; current = next) {
            do {
                number =
                    fixed ? number + (adjacent ? 1 : threads) : ggml.add_to_counter(thread.pool, 1);
                next = number < end ? tile(number) : Tile{};
            } while (!next.rows && number < end);
            if (current.rows) kernel.multiply(current, next, scratch);
        }
    }
};

}  // namespace
