// The library's entry points, and how ggml comes to hand us its operations.
//
// A context chooses its kernels without a switch that another context could see. ggml plans a graph
// on the thread that asked for it, and there we mark each operation with that thread's choice.
#include <cstdio>

#include "kernels.h"

namespace {

host::Functions ggml;  // Written once, by `install`.
thread_local const InstructionSet* chosen = nullptr;
thread_local char undefined[96];  // The first operation that may differ between CPUs.

// ggml also has a repacked form of weights, which other contexts in this process may use. It marks
// only weights through `extra`, and we only results.
struct Hook final : host::Extension, host::Operator {
    bool stores_weights_for(void*, const Tensor*) override { return false; }
    host::Operator* operator_for(const Tensor*) override { return this; }

    bool work_size(int threads, Tensor* result, size_t& bytes) override {
        if (result->op == host::NONE) return false;
        result->extra = nullptr;
        bool runs = result->flags & host::IS_COMPUTED && result->shape[0] && row_count(*result);
        if (!chosen || !runs) return false;
        if (!is_computed_here(*result)) {
            if (!*undefined && !is_exact_in_ggml(*result))
                snprintf(undefined, sizeof undefined, "%s on %s", ggml.operation_name(result),
                         ggml.type_name((result->sources[0] ? result->sources[0] : result)->type));
            return false;
        }
        // ggml would fuse a norm with the next operation and not offer it, unless it is an output.
        if (result->op == host::RMS_NORM) result->flags |= host::IS_OUTPUT;
        result->extra = chosen;
        bytes = work_bytes(*chosen, *result, threads);
        return true;
    }

    bool compute(host::Thread* thread, Tensor* result) override {
        if (!result->extra) return false;
        ::compute(*(const InstructionSet*)result->extra, *result, *thread, ggml);
        return true;
    }
};

}  // namespace

// Call once, while no graph is being computed.
EXPORT void install(const host::Functions* functions) {
    ggml = *functions;
    static host::BufferType type = *ggml.cpu_buffer_type();
    type.extension = new Hook;  // Never freed: a thread may still compute at exit.
    ggml.extra_buffer_types().push_back(&type);
}

EXPORT const InstructionSet* instruction_set(const char* name) {
    return find_instruction_set(name);
}

// For the graphs that this thread computes from now on; null means llama.cpp's own kernels.
EXPORT void choose(const InstructionSet* set) {
    chosen = set;
    if (set) *undefined = 0;
}

// The first operation since this thread chose a set that the portable arithmetic lacks, or "".
EXPORT const char* undefined_operation() { return undefined; }

EXPORT double exponentiate_all(const InstructionSet* set, float* values, int64_t count) {
    return set->exponentiate(values, count);
}
