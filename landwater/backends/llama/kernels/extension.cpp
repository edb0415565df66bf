// The library's entry points, and how ggml comes to hand us its matrix products.
//
// A context chooses its kernels without a switch that another context could see. ggml plans a graph
// on the thread that asked for it, and there we mark each product with that thread's choice.
#include <optional>
#include <utility>

#include "product.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

namespace {

host::Functions ggml;  // Written once, by `install`.
thread_local const InstructionSet* chosen = nullptr;
thread_local int64_t claimed = 0;

// The weights' format, if this is a product that we compute as llama.cpp would.
std::optional<Format> format_of(const host::Tensor& result) {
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

struct Kernels final : host::Extension, host::Operator {
    bool stores_weights_for(void*, const host::Tensor*) override { return false; }

    host::Operator* operator_for(const host::Tensor* result) override {
        bool product = result->op == host::MUL_MAT || result->op == host::MUL_MAT_ID;
        return product && format_of(*result) ? this : nullptr;
    }

    bool work_size(int threads, host::Tensor* result, size_t& bytes) override {
        result->extra = chosen;
        if (!chosen) return false;
        claimed++;
        bytes = Product(*chosen, *format_of(*result), *result, threads).work_bytes();
        return true;
    }

    bool compute(host::Thread* thread, host::Tensor* result) override {
        auto* set = static_cast<const InstructionSet*>(result->extra);
        if (set != &AVX512_VNNI && set != &AVX2) return false;
        Product(*set, *format_of(*result), *result, thread->count).compute(ggml, *thread);
        return true;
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
// Returns the number of products that the last choice took.
EXPORT int64_t choose(const InstructionSet* set) {
    chosen = set;
    return std::exchange(claimed, 0);
}
