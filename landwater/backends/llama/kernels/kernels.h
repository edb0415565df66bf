// What an instruction set provides. docs/arithmetic.md says what it must compute.
//
//   definition/     the arithmetic in scalar code, which is the reference
//   tuned/          vector code for products and attention, with one .cpp for each kind of CPU
//   product.h, attention.h   share those two operations out among threads
//   operations.cpp  which code computes each of ggml's operations
//   extension.cpp   the hook in ggml, and the entry points for Python
//   proof.cpp       compares an instruction set with the reference
#pragma once
#include "host.h"

struct Token {
    const char* input;  // Its first chunk, as `prepare` wrote it.
    float* output;
};

// Some adjacent rows of one weight matrix, times some tokens.
struct Tile {
    const char* weights;
    size_t row_bytes;
    int64_t columns, first_row, rows;
    const Token* tokens;
    int64_t token_count;
    size_t chunk_stride;  // From one chunk of a token to its next.
};

constexpr int TILE_ROWS = 64;  // At most.

// Multiplies one type of weights. It reads a token in chunks of `chunk_columns`.
struct ProductKernel {
    int column_multiple, row_multiple, chunk_columns;
    size_t chunk_bytes, scratch_bytes;
    void (*prepare)(const float* input, int columns, char* chunk);
    // The weights of `next` are fetched meanwhile.
    void (*multiply)(const Tile& tile, const Tile& next, char* scratch);
};

struct Query {
    const float* vector;
    const uint16_t* mask;  // A half for each cell, to add to its score.
    float sink;            // A further score that has no value, or minus infinity.
    float* output;
};

constexpr int CELL_MULTIPLE = 16;

// Some queries that share their keys and values, which are halves.
struct Heads {
    int key_size, value_size, cells, query_count;
    float scale, soft_cap;
    const char *const *keys, *const *values;
    const Query* queries;
    float* scores;  // Room for every cell of every query.
};

struct AttentionKernel {
    int size_multiple;
    void (*attend)(const Heads& heads);
};

struct Span {
    int64_t start, end;
};

// An operation that needs no cooperation between threads: each computes its share of the `parts`.
struct RowKernel {
    int64_t parts;
    size_t scratch_bytes;
    void (*compute)(const Tensor& result, Span parts, char* scratch);
};

// Each function gives a kernel of zeros for what it does not compute.
struct InstructionSet {
    ProductKernel (*product)(host::Type weights);
    AttentionKernel attention;
    RowKernel (*rows)(const Tensor& result);
    double (*exponentiate)(float* values, int64_t count);  // In place. Returns their sum.
};

extern const InstructionSet SCALAR, AVX2, AVX512, AVX512_VNNI, AMX, NEON;

// Null unless this CPU can run it.
const InstructionSet* find_instruction_set(const char* name);

// Whether the kernels compute this operation; and if not, whether ggml's code is exact on any CPU.
bool is_computed_here(const Tensor& result);
bool is_exact_in_ggml(const Tensor& result);

size_t work_bytes(const InstructionSet& set, const Tensor& result, int threads);
void compute(const InstructionSet& set, const Tensor& result, const host::Thread& thread,
             const host::Functions& ggml);

#define EXPORT extern "C" __attribute__((visibility("default")))

namespace {

inline int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
inline int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
inline size_t whole_lines(size_t bytes) { return ceil_div(bytes, 64) * 64; }

inline Span share(int64_t total, int64_t part, int64_t parts) {
    return {total * part / parts, total * (part + 1) / parts};
}

}  // namespace
