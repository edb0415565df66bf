// The little of ggml's binary interface that we touch, as llama-cpp-python 0.3.38 builds it.
// Declared here so that building needs no llama.cpp; the loader refuses any other version.
#pragma once
#include <cstddef>
#include <cstdint>
#include <vector>

namespace host {

enum Type : int { F32 = 0, Q4_0 = 2, Q5_0 = 6, Q8_0 = 8, MXFP4 = 39 };
enum Op : int { MUL = 6, MUL_MAT = 28, MUL_MAT_ID = 29 };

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

inline int64_t row_count(const Tensor& t) { return t.shape[1] * t.shape[2] * t.shape[3]; }

inline float* row(const Tensor& t, int64_t i) {
    int64_t outer = i / t.shape[1];
    return (float*)(t.data + i % t.shape[1] * t.strides[1] + outer % t.shape[2] * t.strides[2] +
                    outer / t.shape[2] * t.strides[3]);
}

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
    void (*quantize_q8_0)(const float* from, void* to, int64_t count);
    void (*barrier)(void* pool);
    void (*set_counter)(void* pool, int value);
    int (*add_to_counter)(void* pool, int value);
    bool (*is_numa)();
};

}  // namespace host
