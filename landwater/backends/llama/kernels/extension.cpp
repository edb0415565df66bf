// The library's entry points, and how ggml comes to hand us its operations.
//
// A context chooses its kernels without a switch that another context could see. ggml plans a graph
// on the thread that asked for it, and there we mark each operation with that thread's choice.
#include <utility>

#include "product.h"
#include "scaling.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

namespace {

host::Functions ggml;  // Written once, by `install`.
thread_local const InstructionSet* chosen = nullptr;
thread_local int64_t claimed = 0;

template <class Operation>
struct Offer final : host::Operator {
    bool work_size(int threads, host::Tensor* result, size_t& bytes) override {
        result->extra = Operation::takes(*result) ? chosen : nullptr;
        if (!result->extra) return false;
        claimed++;
        bytes = Operation{*result, threads}.work_bytes();
        return true;
    }

    bool compute(host::Thread* thread, host::Tensor* result) override {
        if (result->extra != &AVX512_VNNI && result->extra != &AVX2) return false;
        Operation{*result, thread->count}.compute(ggml, *thread);
        return true;
    }
};

struct Kernels final : host::Extension {
    Offer<Product> product;
    Offer<Scaling> scaling;

    bool stores_weights_for(void*, const host::Tensor*) override { return false; }

    host::Operator* operator_for(const host::Tensor* result) override {
        switch (result->op) {
            case host::MUL_MAT:
            case host::MUL_MAT_ID: return &product;
            case host::MUL: return &scaling;
            default: return nullptr;
        }
    }
};

}  // namespace

// Call once, while no graph is being computed.
EXPORT void install(const host::Functions* functions) {
    ggml = *functions;
    static host::BufferType type = *ggml.cpu_buffer_type();
    static auto* kernels = new Kernels;  // Never freed: a thread may still compute at exit.
    type.extension = kernels;
    ggml.extra_buffer_types().push_back(&type);
}

// Null if this CPU cannot run it.
EXPORT const InstructionSet* instruction_set(const char* name) {
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return nullptr;
    if (!strcmp(name, "avx2")) return &AVX2;
    bool vnni = __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512vl") &&
                __builtin_cpu_supports("avx512bw");
    return vnni && !strcmp(name, "avx512-vnni") ? &AVX512_VNNI : nullptr;
}

// For the graphs that this thread computes from now on; null means llama.cpp's own kernels.
// Returns the number of operations that the last choice took.
EXPORT int64_t choose(const InstructionSet* set) {
    chosen = set;
    return std::exchange(claimed, 0);
}
