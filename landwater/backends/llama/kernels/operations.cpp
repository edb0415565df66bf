// Which code computes each of ggml's operations, and which are left to ggml.
#include "attention.h"
#include "product.h"

namespace {

struct Rows {
    const Tensor& result;
    const RowKernel kernel;
    const int threads;

    Rows(const InstructionSet& set, const Tensor& result, int threads)
        : result(result), kernel(set.rows(result)), threads(threads) {}

    static bool is_defined(const Tensor& result) { return SCALAR.rows(result).compute; }

    size_t work_bytes() const { return threads * whole_lines(kernel.scratch_bytes); }

    void compute(char* work, const host::Thread& thread, const host::Functions&) const {
        const Span part = share(kernel.parts, thread.index, threads);
        if (part.start == part.end) return;
        kernel.compute(result, part, work + thread.index * whole_lines(kernel.scratch_bytes));
    }
};

template <class T>
struct Kind {
    using Operation = T;
};

template <class Visit>
auto for_kind(const Tensor& result, Visit visit) {
    if (result.op == host::MUL_MAT || result.op == host::MUL_MAT_ID) return visit(Kind<Product>{});
    if (result.op == host::FLASH_ATTN_EXT) return visit(Kind<Attention>{});
    return visit(Kind<Rows>{});
}

bool is_unquantized(host::Type type) {
    return type == host::F32 || type == host::F16 || type == host::BF16 || type == host::I32;
}

}  // namespace

bool is_computed_here(const Tensor& result) {
    return for_kind(result,
                    [&](auto kind) { return decltype(kind)::Operation::is_defined(result); });
}

// These only move numbers, or make each by one correctly rounded step.
bool is_exact_in_ggml(const Tensor& result) {
    switch (result.op) {  // clang-format off
        case host::NONE: case host::RESHAPE: case host::VIEW: case host::PERMUTE:
        case host::TRANSPOSE: case host::FILL: return true;
        case host::DUP: case host::CPY: case host::CONT: case host::SET_ROWS: case host::CONCAT:
        case host::REPEAT: case host::PAD: case host::CLAMP: case host::SQR: case host::SQRT:
        case host::ADD_ID:
            return is_unquantized(result.type) && is_unquantized(result.sources[0]->type);
        case host::GET_ROWS: {
            const host::Type type = result.sources[0]->type;
            return is_unquantized(type) || SCALAR.product(type).multiply;
        }
        default: return false;
    }  // clang-format on
}

size_t work_bytes(const InstructionSet& set, const Tensor& result, int threads) {
    return 64 + for_kind(result, [&](auto kind) {
               return typename decltype(kind)::Operation(set, result, threads).work_bytes();
           });
}

void compute(const InstructionSet& set, const Tensor& result, const host::Thread& thread,
             const host::Functions& ggml) {
    char* aligned = thread.work + -uintptr_t(thread.work) % 64;
    for_kind(result, [&](auto kind) {
        typename decltype(kind)::Operation(set, result, thread.count)
            .compute(aligned, thread, ggml);
    });
}
