// Random operations, computed by an instruction set on several threads and by the reference on one.
// It needs no llama.cpp, so it also runs under sanitizers and emulators.
#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <random>
#include <thread>

#include "definition/weights.h"

namespace {

using namespace host;
using Shape = std::initializer_list<int64_t>;

// What ggml's thread pool does for an operation.
struct Pool {
    const int threads;
    std::atomic<int> counter{0};
    std::mutex mutex{};
    std::condition_variable all_here{};
    int arrived = 0;

    static void barrier(void* address) {  // An operation has at most one.
        Pool& pool = *(Pool*)address;
        std::unique_lock lock(pool.mutex);
        if (++pool.arrived == pool.threads) pool.all_here.notify_all();
        pool.all_here.wait(lock, [&] { return pool.arrived == pool.threads; });
    }
};

class Trial {
    std::mt19937 random;
    const bool extreme;  // Whether numbers range from subnormal to huge, with zeros among them.
    std::deque<Tensor> tensors;
    std::deque<std::vector<char>> memory;

    int64_t between(int64_t low, int64_t high) { return low + random() % (high - low + 1); }

    float number() {
        const float x = int32_t(random()) * 0x1p-29f;
        return !extreme || random() % 8 ? x : random() % 4 ? ldexpf(x, between(-150, 30)) : 0;
    }

    // Bytes for which every scale is finite, wherever in a record it lies, or else for extremes the
    // largest integers.
    void fill_bytes(char* data, size_t size, Type type) {
        const int pattern = extreme && random() % 2 ? (random() % 2 ? 0xff : 0x80) : -1;
        for (size_t i = 0; i < size; i++) data[i] = pattern < 0 ? random() : pattern;
        const int bytes = layout_of(type).bytes;
        const bool scales_last = type == Q2_K || type == Q3_K || type == Q6_K;
        for (size_t record = 0; record < size; record += bytes) {
            char* last = data + record + (scales_last ? bytes - 1 : 1);
            if (type == MXFP4) data[record] = extreme ? between(0, 140) : between(118, 128);
            else *last &= type == BF16 ? 0xbf : 0xfb;
            if (layout_of(type).has_offset) last[scales_last ? -2 : 2] &= 0xfb;
        }
    }

    Tensor* tensor(Type type, Shape shape) {
        Tensor& t = tensors.emplace_back(Tensor{type, nullptr, {1, 1, 1, 1}});
        std::copy(shape.begin(), shape.end(), t.shape);
        const Layout layout = layout_of(type == I32 ? F32 : type);
        t.strides[0] = layout.bytes, t.strides[1] = t.shape[0] / layout.weights * layout.bytes;
        for (int i : {2, 3}) t.strides[i] = t.strides[i - 1] * t.shape[i - 1];
        const size_t size = t.strides[3] * t.shape[3];
        t.data = memory.emplace_back(size).data();
        if (type == F32)
            for (size_t i = 0; i < size / 4; i++) ((float*)t.data)[i] = number();
        else if (type != I32) fill_bytes(t.data, size, type);
        return &t;
    }

    Tensor* operation(Op op, Shape shape, std::initializer_list<Tensor*> sources, Type type = F32) {
        Tensor* result = tensor(type, shape);
        result->op = op;
        std::copy(sources.begin(), sources.end(), result->sources);
        return result;
    }

    static void set(Tensor* t, int i, float value) { t->parameters[i] = bits_of(value); }

    std::vector<float> run(const InstructionSet& kernels, const Tensor& result, int threads) {
        Pool pool{threads};
        Functions ggml = {};
        ggml.barrier = Pool::barrier;
        ggml.set_counter = [](void* p, int value) { ((Pool*)p)->counter = value; };
        ggml.add_to_counter = [](void* p, int value) {
            return ((Pool*)p)->counter.fetch_add(value);
        };
        ggml.is_numa = random() % 4 ? +[] { return false; } : +[] { return true; };
        const size_t count = result.shape[0] * row_count(result);
        memset(result.data, threads, count * sizeof(float));
        std::vector<char> work(work_bytes(kernels, result, threads), char(0xff));
        auto part = [&](int i) {
            compute(kernels, result, {i, threads, work.size(), work.data(), &pool}, ggml);
        };
        std::vector<std::thread> others;
        for (int i = 1; i < threads; i++) others.emplace_back(part, i);
        part(0);
        for (std::thread& other : others) other.join();
        return {(float*)result.data, (float*)result.data + count};
    }

   public:
    Trial(uint32_t seed, bool extreme) : random(seed), extreme(extreme) {}

    bool agrees(const InstructionSet& kernels, const Tensor* result, int max_threads) {
        if (!is_computed_here(*result)) return false;
        const auto expected = run(SCALAR, *result, 1);
        const auto actual = run(kernels, *result, between(1, max_threads));
        for (size_t i = 0; i < actual.size(); i++)  // CPUs differ in the bits of a NaN.
            if (bits_of(actual[i]) != bits_of(expected[i]) &&
                !(isnan(actual[i]) && isnan(expected[i])))
                return false;
        return true;
    }

    Tensor* product(Type type, int64_t tokens, int64_t experts) {
        const int record = layout_of(type).weights;
        const int64_t columns = record == 1       ? between(1, 10) * (random() % 8 ? 16 : 3)
                                : record == BLOCK ? between(1, 11) * BLOCK
                                                  : between(1, 2) * record;
        const int64_t rows = between(1, tokens > 32 ? 20 : 80), slots = between(1, 3);
        if (!experts) {
            Tensor *weights = tensor(type, {columns, rows}),
                   *input = tensor(F32, {columns, tokens});
            if (extreme) row(*input, 0)[0] = random() % 2 ? INFINITY : NAN;
            return operation(MUL_MAT, {rows, tokens}, {weights, input});
        }
        Tensor* ids = tensor(I32, {slots, tokens});
        for (int64_t i = 0; i < slots * tokens; i++)
            ((int32_t*)ids->data)[i] = between(-1, experts - 1);
        const int64_t inputs = random() % 2 ? slots : 1;
        return operation(
            MUL_MAT_ID, {rows, slots, tokens},
            {tensor(type, {columns, rows, experts}), tensor(F32, {columns, inputs, tokens}), ids});
    }

    // Each token sees a window of cells, with some left out. Cells that none sees hold NaN.
    Tensor* attention(int64_t tokens) {
        const int64_t key = between(1, 10) * (random() % 8 ? 16 : 3), value = between(1, 9) * 16;
        const int64_t cells = between(1, 9) * CELL_MULTIPLE, lanes = between(1, 2);
        const int64_t key_heads = between(1, 2), heads = key_heads * between(1, 4);
        Tensor *keys = tensor(F16, {key, cells, key_heads, lanes}),
               *mask = tensor(F16, {cells, tokens, 1, lanes});
        Tensor* values = tensor(F16, {value, cells, key_heads, lanes});
        for (int64_t i = 0; i < key * row_count(*keys) && !extreme; i++)
            keys->data[2 * i + 1] &= 0xb7;
        const int64_t unseen = between(0, cells - 1);
        for (int64_t i = 0; i < key_heads * lanes; i++)
            for (Tensor* t : {keys, values})
                memset(row(*t, i * cells + unseen), 0xff, t->strides[1]);
        for (int64_t i = 0; i < row_count(*mask); i++) {
            auto* masks = (uint16_t*)row(*mask, i);
            const int64_t last = (unseen + between(1, cells - 1)) % cells,
                          first = between(-last, last);
            for (int64_t c = 0; c < cells; c++)
                masks[c] = c == last || (c >= first && c < last && c != unseen && random() % 8)
                               ? 0
                               : MASKED;
        }
        Tensor* sinks = random() % 2 ? tensor(F32, {heads}) : nullptr;
        Tensor* result =
            operation(FLASH_ATTN_EXT, {value, heads, tokens, lanes},
                      {tensor(F32, {key, tokens, heads, lanes}), keys, values, mask, sinks});
        set(result, 0, 0.3f), set(result, 2, random() % 2 ? 5 : 0);
        return result;
    }

    Tensor* rows(Op op, int kind) {
        const int64_t n = between(1, 150), a = between(1, 5), b = between(1, 3);
        Tensor *x = tensor(F32, {n, a, b}), *result;
        if (op == GLU && random() % 2)
            result = operation(op, {n, a, b}, {tensor(F32, {2 * n, a, b})});
        else if (op == GLU) result = operation(op, {n, a, b}, {x, tensor(F32, {n, a, b})});
        else if (op <= DIV)
            result = operation(op, {n, a, b}, {x, tensor(F32, {random() % 2 ? n : 1, 1, b})});
        else if (op == SSM_CONV)
            result = operation(op, {n, a, b}, {tensor(F32, {a + 3, n, b}), tensor(F32, {4, n})});
        else result = operation(op, {op == SUM_ROWS ? 1 : n, a, b}, {x}, op == ARGSORT ? I32 : F32);
        result->parameters[0] = kind, result->parameters[1] = random() % 2;
        set(result, 2, 1.702f), set(result, 3, 3);
        if (op == SCALE || op == RMS_NORM || op == SOFT_MAX)
            set(result, 0, op == SOFT_MAX ? 1 : 0.01f);
        return result;
    }

    Tensor* rope(int mode) {
        const int64_t size = 2 * between(4, 70), heads = between(1, 3), tokens = between(1, 5);
        Tensor *positions = tensor(I32, {4 * tokens}), *divisors = tensor(F32, {size / 2});
        for (int i = 0; i < 4 * tokens; i++) ((int32_t*)positions->data)[i] = between(0, 100000);
        for (int i = 0; i < size / 2; i++) ((float*)divisors->data)[i] = between(1, 8);
        Tensor* result = operation(
            ROPE, {size, heads, tokens},
            {tensor(F32, {size, heads, tokens}), positions, random() % 2 ? divisors : nullptr});
        const int32_t integers[16] = {0,    int32_t(size - 2 * between(0, 2)),
                                      mode, int32_t(random() % 2),
                                      4096, 0,
                                      0,    0,
                                      0,    0,
                                      0,    2,
                                      1,    1,
                                      0,    0};
        memcpy(result->parameters, integers, sizeof integers);
        int i = 5;
        for (float value : {1e4f, 0.25f, float(random() % 2), 1.f, 32.f, 1.f})
            set(result, i++, value);
        return result;
    }

    Tensor* delta_rule() {
        const int64_t size = between(1, 50), heads = 2 * between(1, 2), tokens = between(1, 3),
                      lanes = between(1, 2);
        auto some = [&](int64_t n, int64_t h) { return tensor(F32, {n, h, tokens, lanes}); };
        Tensor* result =
            operation(GATED_DELTA_NET, {size * heads, (tokens + size) * lanes},
                      {some(size, heads / 2), some(size, heads / 2), some(size, heads),
                       some(1, heads), some(1, heads), tensor(F32, {size, size, heads, lanes})});
        result->parameters[0] = 1;
        return result;
    }

    bool exponentiates_alike(const InstructionSet& kernels) {
        std::vector<float> a(between(1, 300));
        for (float& x : a) x = -fabsf(25 * number());
        std::vector<float> b = a;
        return kernels.exponentiate(a.data(), a.size()) ==
                   SCALAR.exponentiate(b.data(), b.size()) &&
               a == b;
    }
};

}  // namespace

// The first kind of operation in which `set` differs from the reference, or "". Odd seeds take
// extreme values. The numbers of tokens cover each size of every kernel's inner loop.
EXPORT const char* first_difference(const InstructionSet* set, uint32_t seed, int max_threads) {
    auto differs = [&, count = 0u](auto make) mutable {
        Trial trial(1000 * seed + count++, seed % 2);
        return !trial.agrees(*set, make(trial), max_threads);
    };
    for (Type type : {F32, F16, BF16, Q8_0, Q4_0, Q4_1, Q5_0, Q5_1, MXFP4, IQ4_NL, IQ4_XS, Q2_K,
                      Q3_K, Q4_K, Q5_K, Q6_K}) {
        for (int tokens : {1, 2, 3, 4, 5, 6, 11, 31, type == Q8_0 ? 300 : 16})
            if (differs([&](Trial& t) { return t.product(type, tokens, 0); }))
                return "a matrix product";
        if (differs([&](Trial& t) { return t.product(type, 9, 3); })) return "a product by experts";
    }
    for (int tokens : {1, 1, 2, 3, 4, 5, 6, 17})
        if (differs([&](Trial& t) { return t.attention(tokens); })) return "attention";
    for (int mode : {ADJACENT, NEOX, MROPE, INTERLEAVED_MROPE})
        if (differs([&](Trial& t) { return t.rope(mode); })) return "rotary positions";
    for (Op op : {ADD, SUB, MUL, DIV, SCALE, SUM_ROWS, RMS_NORM, SOFT_MAX, ARGSORT, SSM_CONV})
        if (differs([&](Trial& t) { return t.rows(op, 1); })) return "an operation on rows";
    for (int kind : {TANH, RELU, SIGMOID, GELU, SILU, EXP, SOFTPLUS})
        if (differs([&](Trial& t) { return t.rows(UNARY, kind); })) return "an activation function";
    for (int kind : {GEGLU, SWIGLU, SWIGLU_OAI})
        if (differs([&](Trial& t) { return t.rows(GLU, kind); })) return "a gated unit";
    if (differs([&](Trial& t) { return t.delta_rule(); })) return "the delta rule";
    return Trial(seed, seed % 2).exponentiates_alike(*set) ? "" : "exponentials";
}
