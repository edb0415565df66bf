// The reference for matrix products and attention. It runs on any CPU.
#include "rows.h"
#include "weights.h"

namespace {

struct QuantizedBlock {
    int16_t integers[BLOCK];
    float scale;
};

void prepare_quantized(const float* input, int, char* chunk) {
    auto& block = *(QuantizedBlock*)chunk;
    block.scale = quantize(input, block.integers);
}

// Group by group: an exact sum of integers, and then one or two fused multiply-adds.
template <host::Type TYPE>
void multiply_quantized(const Tile& tile, const Tile&, char*) {
    constexpr Layout LAYOUT = layout_of(TYPE);
    for (int64_t r = 0; r < tile.rows; r++)
        for (int64_t column = 0; column < tile.columns; column += LAYOUT.group) {
            auto* record = (const uint8_t*)tile.weights + r * tile.row_bytes +
                           column / LAYOUT.weights * LAYOUT.bytes;
            const int first = column % LAYOUT.weights;
            const Scaling scaling = scaling_of(TYPE, record, first / LAYOUT.group);
            int16_t integers[BLOCK];
            for (int i = 0; i < LAYOUT.group; i++)
                integers[i] = integer_of(TYPE, record, first + i);

            for (const Token* token = tile.tokens; token < tile.tokens + tile.token_count;
                 token++) {
                auto& x =
                    *(const QuantizedBlock*)(token->input + column / BLOCK * tile.chunk_stride);
                int dot = 0, total = 0;
#pragma GCC unroll 1
                for (int i = 0; i < LAYOUT.group; i++) {
                    dot += integers[i] * x.integers[column % BLOCK + i];
                    total += x.integers[column % BLOCK + i];
                }
                float& output = token->output[tile.first_row + r];
                output = fmaf(dot, scaling.scale * x.scale, column ? output : 0);
                if (LAYOUT.has_offset) output = fmaf(scaling.offset, total * x.scale, output);
            }
        }
}

void prepare_floats(const float* input, int columns, char* chunk) {
    memcpy(chunk, input, columns * sizeof(float));
}

// One fused multiply-add for each column, in order.
template <host::Type TYPE>
void multiply_floats(const Tile& tile, const Tile&, char*) {
    for (int64_t r = 0; r < tile.rows; r++)
        for (int64_t column = 0; column < tile.columns; column++) {
            const float weight = float_weight(TYPE, tile.weights + r * tile.row_bytes, column);
            for (const Token* token = tile.tokens; token < tile.tokens + tile.token_count;
                 token++) {
                auto* x = (const float*)(token->input + column / BLOCK * tile.chunk_stride);
                float& output = token->output[tile.first_row + r];
                output = fmaf(weight, x[column % BLOCK], column ? output : 0);
            }
        }
}

ProductKernel product(host::Type type) {
    return for_type(type, [](auto tag) -> ProductKernel {
        constexpr host::Type TYPE = decltype(tag)::TYPE;
        if constexpr (layout_of(TYPE).group == 0)
            return {1, 1, BLOCK, BLOCK * sizeof(float), 0, prepare_floats, multiply_floats<TYPE>};
        else
            return {BLOCK,
                    1,
                    BLOCK,
                    sizeof(QuantizedBlock),
                    0,
                    prepare_quantized,
                    multiply_quantized<TYPE>};
    });
}

// A softmax over the cells that the query may see, in the order of their positions.
void attend(const Heads& heads) {
    float* scores = heads.scores;
    for (const Query* query = heads.queries; query < heads.queries + heads.query_count; query++) {
        float top = query->sink, total = 0, *output = query->output;
        for (int cell = 0; cell < heads.cells; cell++) {
            if (query->mask[cell] == MASKED) continue;
            float score = 0;
            for (int i = 0; i < heads.key_size; i++)
                score = fmaf(float_weight(host::F16, heads.keys[cell], i), query->vector[i], score);
            score *= heads.scale;
            if (heads.soft_cap) score = heads.soft_cap * hyperbolic_tangent(score / heads.soft_cap);
            scores[cell] = score + from_half(query->mask[cell]);
            top = scores[cell] > top ? scores[cell] : top;
        }
        fill(output, heads.value_size, [](int64_t) { return 0.f; });
        for (int cell = 0; cell < heads.cells; cell++) {
            if (query->mask[cell] == MASKED) continue;
            const float weight = exponential(scores[cell] - top);
            total += weight;
            for (int i = 0; i < heads.value_size; i++)
                output[i] = fmaf(float_weight(host::F16, heads.values[cell], i), weight, output[i]);
        }
        // Adding 0 turns -0 into 0, so that it cannot matter whether masked cells were skipped.
        const float factor = 1 / (total + exponential(query->sink - top));
        fill(output, heads.value_size, [=](int64_t i) { return output[i] * factor + 0.f; });
    }
}

}  // namespace

const InstructionSet SCALAR = {product, {1, attend}, row_kernel, exponentiate};
