// What an instruction set provides for matrix products. product.h shares out the work.
//
// Weights come in blocks of 32 small integers with one scale. llama.cpp quantizes a token's
// activations to such blocks too. For each output it keeps 8 float sums, one for each group of 4
// places in a block, and adds `fma(scale_w * scale_x, float(dot of the 4), sum)` block by block.
// We do those very operations, but a vector holds one sum of many weight rows, not the 8 sums of
// one row. That is as wide as the CPU allows, and pays for scales and signs once, not per output.
#pragma once
#include <cstddef>
#include <cstdint>

constexpr int BLOCK = 32, GROUPS = 8;

enum class Format { Q8_0, Q4_0, Q5_0, MXFP4 };

struct QuantizedBlock {  // As ggml's quantizer writes it.
    uint16_t scale;
    int8_t values[BLOCK];
};

struct Token {
    const char* input;  // As `prepare` wrote it.
    float* output;
};

// Some adjacent rows of one weight matrix, times some tokens.
struct Tile {
    Format format;
    const char* weights;
    size_t row_bytes;
    int64_t blocks, first_row, rows;
    const Token* tokens;
    int64_t token_count;
};

// A panel is the weight rows that are multiplied at once, unpacked and transposed.
struct InstructionSet {
    int panel_rows;
    int64_t tile_bytes;  // A tile's panels stay in the level 2 cache up to this size.
    size_t panel_block_bytes, input_block_bytes;
    // Writes `count` of a token's `blocks` blocks, starting at `first`.
    void (*prepare)(const QuantizedBlock* from, int64_t first, int64_t count, int64_t blocks,
                    char* input);
    // `panels` has room for the tile's panels. The weights of `next` are fetched meanwhile.
    void (*multiply)(const Tile& tile, const Tile& next, void* panels);
};

extern const InstructionSet AVX512_VNNI, AVX2;
