// The part of ggml's binary interface that we use, as llama-cpp-python 0.3.38 builds it.
// Declared here so that building needs no llama.cpp; the loader refuses any other version.
#pragma once
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

namespace host {

// clang-format off
enum Type : int {
    F32 = 0, F16 = 1, Q4_0 = 2, Q4_1 = 3, Q5_0 = 6, Q5_1 = 7, Q8_0 = 8, Q2_K = 10, Q3_K = 11,
    Q4_K = 12, Q5_K = 13, Q6_K = 14, IQ4_NL = 20, IQ4_XS = 23, I32 = 26, BF16 = 30, MXFP4 = 39,
};
enum Op : int {
    NONE = 0, DUP = 1, ADD = 2, ADD_ID = 3, SUB = 5, MUL = 6, DIV = 7, SQR = 8, SQRT = 9,
    SUM_ROWS = 14, REPEAT = 19, CONCAT = 21, RMS_NORM = 24, MUL_MAT = 28, MUL_MAT_ID = 29,
    SCALE = 31, CPY = 33, CONT = 34, RESHAPE = 35, VIEW = 36, PERMUTE = 37, TRANSPOSE = 38,
    GET_ROWS = 39, SET_ROWS = 41, SOFT_MAX = 43, ROPE = 45, CLAMP = 47, PAD = 61, ARGSORT = 66,
    FILL = 70, FLASH_ATTN_EXT = 71, SSM_CONV = 73, GATED_DELTA_NET = 83, UNARY = 89, GLU = 98,
};
// clang-format on
enum Unary : int { TANH = 4, RELU = 6, SIGMOID = 7, GELU = 8, SILU = 10, EXP = 13, SOFTPLUS = 15 };
enum Gate : int { GEGLU = 1, SWIGLU = 2, SWIGLU_OAI = 3 };
enum Rope : int { ADJACENT = 0, NEOX = 2, MROPE = 8, INTERLEAVED_MROPE = 40 };
enum Flag : int32_t { IS_OUTPUT = 2, IS_COMPUTED = 16 };

struct Tensor {
    Type type;
    void* buffer;
    int64_t shape[4];  // Innermost first.
    size_t strides[4];
    Op op;
    int32_t parameters[16], flags;
    Tensor* sources[10];
    Tensor* viewed;
    size_t view_offset;
    char* data;
    char name[64];
    const void* extra;  // Unused by the CPU back end on a result.
};

// One of the threads that compute an operation together. They share `work`.
struct Thread {
    int index, count;
    size_t work_bytes;
    char* work;
    void* pool;
};

// ggml offers each operation to these before it uses its own code.
struct Operator {
    virtual ~Operator() = default;
    virtual bool work_size(int threads, Tensor* result, size_t& bytes) = 0;
    virtual bool compute(Thread* thread, Tensor* result) = 0;
};

struct Extension {
    virtual ~Extension() = default;
    virtual bool stores_weights_for(void* device, const Tensor* result) = 0;
    virtual Operator* operator_for(const Tensor* result) = 0;
};

struct BufferType {
    void *methods[8], *device;
    Extension* extension;
};

// Looked up by the loader, in this order.
struct Functions {
    std::vector<BufferType*>& (*extra_buffer_types)();
    BufferType* (*cpu_buffer_type)();
    const char* (*operation_name)(const Tensor*);
    const char* (*type_name)(Type);
    void (*barrier)(void* pool);
    void (*set_counter)(void* pool, int value);
    int (*add_to_counter)(void* pool, int value);
    bool (*is_numa)();
};

}  // namespace host

// Functions in headers are in unnamed namespaces throughout. Each instruction set compiles its own
// copy, and the linker must never take one CPU's copy for another's.
namespace {

using host::Tensor;

template <class T>
inline T read(const void* from) {
    T value;
    memcpy(&value, from, sizeof value);
    return value;
}

inline float parameter(const Tensor& t, int i) { return read<float>(t.parameters + i); }
inline int64_t row_count(const Tensor& t) { return t.shape[1] * t.shape[2] * t.shape[3]; }

inline float* row(const Tensor& t, int64_t i, int64_t j, int64_t k) {
    return (float*)(t.data + i * t.strides[1] + j * t.strides[2] + k * t.strides[3]);
}

inline float* row(const Tensor& t, int64_t i) {
    int64_t outer = i / t.shape[1];
    return row(t, i % t.shape[1], outer % t.shape[2], outer / t.shape[2]);
}

inline bool has_float_rows(const Tensor& t) {
    return t.type == host::F32 && (t.strides[0] == sizeof(float) || t.shape[0] == 1);
}

}  // namespace
