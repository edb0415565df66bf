// One matrix product, dense or by experts, shared out among ggml's threads.
//
// First all threads quantize the tokens and sort them by expert. After one barrier they take tiles
// until none is left. Nothing is allocated or serial, and all state is in ggml's work buffer.
#pragma once
#include <algorithm>
#include <cstring>
#include <optional>

#include "host.h"
#include "kernels.h"

// The weights' format, if this is a product that we compute as llama.cpp would.
inline std::optional<Format> format_of(const host::Tensor& result) {
    const host::Tensor &weights = *result.sources[0], &input = *result.sources[1];
    bool dense = result.op == host::MUL_MAT, hinted = dense && result.parameters[1];
    if (hinted || (dense && weights.shape[2] != 1) || weights.shape[3] != 1) return {};
    if (input.type != host::F32 || input.strides[0] != sizeof(float)) return {};
    if (!weights.shape[0] || !weights.shape[1] || !weights.shape[2]) return {};
    switch (weights.type) {
        case host::Q8_0: return Format::Q8_0;
        case host::Q4_0: return Format::Q4_0;
        case host::Q5_0: return Format::Q5_0;
        case host::MXFP4:  // How llama.cpp rounds a last odd block is up to its compiler.
            if (weights.shape[0] / BLOCK % 2 == 0) return Format::MXFP4;
            return {};
        default: return {};
    }
}

class Product {
    static constexpr int64_t MAX_TILE_ROWS = 64;
    static constexpr int64_t TILES_PER_THREAD = 8;  // So that the threads end together.
    static constexpr int64_t MIN_TILE_TOKENS = 12;  // Fewer would not repay packing a panel.
    static constexpr int64_t BLOCKS_AT_ONCE = 16;

    struct Span {
        int64_t start, count;
    };

    const InstructionSet& set;
    const Format format;
    const host::Tensor &weights, &input, &result, *const ids;
    const int64_t threads, blocks, rows, experts, inputs, outputs;
    int64_t tile_rows, row_tiles, token_tiles, panel_bytes;

    // In the work buffer.
    char* activations = nullptr;
    Token* tokens = nullptr;  // Sorted by expert.
    Span* spans = nullptr;    // Each expert's part of them.

    static int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

    Span share(int64_t total, int64_t thread) const {
        int64_t start = total * thread / threads;
        return {start, total * (thread + 1) / threads - start};
    }

    char* activations_of(int64_t input) const {
        return activations + input * blocks * set.input_block_bytes;
    }

    void quantize(const host::Functions& ggml, int thread) const {
        QuantizedBlock quantized[BLOCKS_AT_ONCE];
        Span own = share(inputs * blocks, thread);
        for (int64_t at = own.start, end = at + own.count, count; at < end; at += count) {
            count = std::min({BLOCKS_AT_ONCE, end - at, blocks - at % blocks});
            ggml.quantize_q8_0(row(input, at / blocks) + at % blocks * BLOCK, quantized,
                               count * BLOCK);
            set.prepare(quantized, at % blocks, count, blocks, activations_of(at / blocks));
        }
    }

    void list_dense(int thread) const {
        Span own = share(outputs, thread);
        for (int64_t i = own.start; i < own.start + own.count; i++)
            tokens[i] = {activations_of(i), row(result, i)};
        if (thread == 0) spans[0] = {0, outputs};
    }

    template <class Visit>
    void for_each_choice(Visit visit) const {
        for (int64_t token = 0; token < ids->shape[1]; token++)
            for (int64_t slot = 0; slot < ids->shape[0]; slot++)
                visit(*(int32_t*)(ids->data + token * ids->strides[1] + slot * ids->strides[0]),
                      token, slot);
    }

    // A counting sort, in which each thread places the tokens of its own experts.
    void list_by_expert(int thread) const {
        Span own = share(experts, thread);
        if (!own.count) return;
        int64_t first = own.start, end = first + own.count, start = 0;
        std::fill(spans + first, spans + end, Span{0, 0});
        for_each_choice([&](int32_t expert, int64_t, int64_t) {
            if (expert >= first && expert < end) spans[expert].count++;
            start += expert >= 0 && expert < first;
        });
        for (int64_t expert = first; expert < end; expert++) {
            int64_t count = spans[expert].count;
            spans[expert] = {start, 0};
            start += count;
        }
        for_each_choice([&](int32_t expert, int64_t token, int64_t slot) {
            bool unused = expert < 0 && first == 0;  // ggml gives zeros for expert -1.
            if (!unused && (expert < first || expert >= end)) return;
            float* output = row(result, token * ids->shape[0] + slot);
            if (unused) return void(memset(output, 0, rows * sizeof(float)));
            int64_t from = token * input.shape[1] + slot % input.shape[1];
            tokens[spans[expert].start + spans[expert].count++] = {activations_of(from), output};
        });
    }

    // The tile that has this number. One past the end, or without tokens, has no rows.
    Tile tile(int64_t number) const {
        int64_t expert = number / (row_tiles * token_tiles), part = number % token_tiles;
        if (expert >= experts) return {};
        Span span = spans[expert];
        int64_t start = span.count * part / token_tiles;
        int64_t end = span.count * (part + 1) / token_tiles;
        if (start == end) return {};
        int64_t first = number / token_tiles % row_tiles * tile_rows;
        return {format,
                weights.data + expert * weights.strides[2] + first * weights.strides[1],
                weights.strides[1],
                blocks,
                first,
                std::min(tile_rows, rows - first),
                tokens + span.start + start,
                end - start};
    }

   public:
    static bool takes(const host::Tensor& result) { return format_of(result).has_value(); }

    Product(const host::Tensor& result, int threads)
        : set(*static_cast<const InstructionSet*>(result.extra)),
          format(*format_of(result)),
          weights(*result.sources[0]),
          input(*result.sources[1]),
          result(result),
          ids(result.op == host::MUL_MAT_ID ? result.sources[2] : nullptr),
          threads(threads),
          blocks(weights.shape[0] / BLOCK),
          rows(weights.shape[1]),
          experts(weights.shape[2]),
          inputs(row_count(input)),
          outputs(row_count(result)) {
        // Tiles are as tall as the cache allows. If that leaves too few for the threads, they get
        // lower, and then share out the tokens too.
        int64_t wanted = threads == 1 ? 1 : ceil_div(TILES_PER_THREAD * threads, experts);
        int64_t one_panel = blocks * set.panel_block_bytes;
        int64_t most =
            std::clamp<int64_t>(set.tile_bytes / one_panel, 1, MAX_TILE_ROWS / set.panel_rows);
        panel_bytes = most * one_panel;
        tile_rows = set.panel_rows * std::clamp<int64_t>(rows / set.panel_rows / wanted, 1, most);
        row_tiles = ceil_div(rows, tile_rows);
        int64_t each = outputs / experts;
        int64_t for_balance = std::min(each / MIN_TILE_TOKENS, ceil_div(wanted, row_tiles));
        int64_t for_none_idle = std::min(each / 2, ceil_div(threads, experts * row_tiles));
        token_tiles = std::max<int64_t>({1, for_balance, for_none_idle});
    }

    int64_t tiles() const { return experts * row_tiles * token_tiles; }

    size_t work_bytes() const {
        return 64 + threads * panel_bytes + outputs * sizeof(Token) + experts * sizeof(Span) +
               inputs * blocks * set.input_block_bytes;
    }

    void compute(const host::Functions& ggml, const host::Thread& thread) {
        char* panels = thread.work + -uintptr_t(thread.work) % 64;
        tokens = (Token*)(panels + threads * panel_bytes);
        spans = (Span*)(tokens + outputs);
        activations = (char*)(spans + experts);

        quantize(ggml, thread.index);
        ids ? list_by_expert(thread.index) : list_dense(thread.index);
        if (thread.index == 0) ggml.set_counter(thread.pool, threads);
        ggml.barrier(thread.pool);

        // A thread takes whichever tile is next. With NUMA it keeps to the pages that it touched
        // first: its share of a dense matrix, as in llama.cpp, or every nth tile of the experts.
        bool fixed = ggml.is_numa(), adjacent = fixed && !ids;
        Span own =
            adjacent ? share(tiles(), thread.index) : Span{thread.index, tiles() - thread.index};
        int64_t number = own.start, end = own.start + own.count;
        for (Tile current = tile(number), next; number < end; current = next) {
            do {
                number =
                    fixed ? number + (adjacent ? 1 : threads) : ggml.add_to_counter(thread.pool, 1);
                next = number < end ? tile(number) : Tile{};
            } while (!next.rows && number < end);
            if (current.rows) set.multiply(current, next, panels + thread.index * panel_bytes);
        }
    }
};
