// Products with quantized weights. A `Dot` is a CPU's way to sum a group's integer products:
//
//   Integer          int8_t or int16_t. A step multiplies the four bytes of them in each lane.
//   bias(range)      is added to the weights, for instructions that want them unsigned
//   VECTORS, TOKENS  how many sums it keeps in registers
//   add<STEPS>(sums, weights, inputs)
#pragma once
#include <algorithm>

#include "formats.h"
#include "tile.h"

namespace {

// The loop of a Dot: `step(sum, weights, input, is_first)` for some steps, every token and every
// vector.
template <int T, int V, class Step>
INLINE inline void each_step(int first, int end, Ints (&sums)[T][V], const Words (*weights)[V],
                             const char* const* inputs, Step step) {
#pragma GCC unroll 16
    for (int k = first; k < end; k++) {
        Ints w[V];
        EACH(v, V) w[v] = Ints(weights[k][v]);
        EACH(t, T) {
            const Ints x = splat(read<int32_t>(inputs[t] + 4 * k));
            EACH(v, V) sums[t][v] = step(sums[t][v], w[v], x, k == first);
        }
    }
}

// What the multiplication needs to know of a type. Types that agree in it share their code.
template <class Dot, int GROUP, bool HAS_OFFSET, bool HAS_BIAS, int RECORD>
struct Groups {
    using Integer = typename Dot::Integer;
    static constexpr int VECTORS = Dot::VECTORS, TOKENS = Dot::TOKENS, COLUMN_MULTIPLE = BLOCK;
    static constexpr int STEPS = GROUP * sizeof(Integer) / 4, PER_BLOCK = BLOCK / GROUP;
    static constexpr int CHUNK = std::max<int>(RECORD, PANEL_BYTES / TILE_ROWS / sizeof(Integer));

    struct Weights {
        Words steps[STEPS][VECTORS];
        Floats scaling[1 + HAS_OFFSET][VECTORS];
    };
    using Panel = Weights[TILE_VECTORS / VECTORS][CHUNK / GROUP];

    // `numbers` has the scale, and for each group what undoes the bias and what the offset is
    // multiplied by, if there are any.
    static constexpr int START = 1, TOTAL = START + HAS_BIAS * PER_BLOCK;
    struct Input {
        Integer integers[BLOCK];
        int32_t numbers[TOTAL + HAS_OFFSET * PER_BLOCK];
    };
    static constexpr size_t INPUT_BYTES = CHUNK / BLOCK * sizeof(Input);

    static int ticks(int vectors, int tokens) {
        return vectors / VECTORS * ceil_div(tokens, TOKENS) * (CHUNK / BLOCK);
    }

    template <int T>
    NOINLINE static void multiply_some(const Panel& panel, int vectors, int columns,
                                       const Token* tokens, size_t offset, TileSums* sums,
                                       Prefetch& shared) {
        Prefetch prefetch = shared;
        const char* starts[T];
        EACH(t, T) starts[t] = tokens[t].input + offset;
        const size_t end = columns / BLOCK * sizeof(Input);
        for (int first = 0; first < vectors; first += VECTORS) {
            const Weights* w = panel[first / VECTORS];
            for (size_t at = 0; at < end; at += sizeof(Input)) {
                prefetch.tick();
                EACH(g, PER_BLOCK) {
                    asm volatile("" ::: "memory");  // Or the compiler keeps `sums` on its stack.
                    Ints dots[T][VECTORS];
                    const char* inputs[T];
                    auto number = [&](int t, int i) INLINE {
                        return ((const Input*)(starts[t] + at))->numbers + i;
                    };
                    EACH(t, T) {
                        inputs[t] = starts[t] + at + g * GROUP * sizeof(Integer);
                        EACH(v, VECTORS)
                            dots[t][v] = HAS_BIAS ? splat(*number(t, START + g)) : Ints{};
                    }
                    Dot::template add<STEPS>(dots, w->steps, inputs);
                    EACH(t, T)
                        EACH(v, VECTORS) {
                            Floats& sum = sums[t][first + v];
                            sum = fused(to_floats(dots[t][v]),
                                        w->scaling[0][v] * read<float>(number(t, 0)), sum);
                            if constexpr (HAS_OFFSET)
                                sum = fused(w->scaling[1][v],
                                            splat(read<float>(number(t, TOTAL + g))), sum);
                        }
                    w++;
                }
            }
        }
        shared.address = prefetch.address;
    }

    INLINE static void add(const Panel& panel, int vectors, int columns, const Token* tokens,
                           int count, size_t offset, TileSums* sums, Prefetch& prefetch) {
        with_count<TOKENS>(count, [&](auto n) INLINE {
            multiply_some<decltype(n)::VALUE>(panel, vectors, columns, tokens, offset, sums,
                                              prefetch);
        });
    }
};

template <host::Type TYPE, class Dot, int BIAS = Dot::bias(integer_range(TYPE)),
          class Base = Groups<Dot, layout_of(TYPE).group, layout_of(TYPE).has_offset, BIAS != 0,
                              layout_of(TYPE).weights>>
struct Quantized : Base {
    using Multiplier = Base;
    static constexpr Layout LAYOUT = layout_of(TYPE);
    static constexpr bool WIDENS = sizeof(typename Dot::Integer) == 2;

    static int ticks(int vectors, int tokens) {
        return Base::ticks(vectors, tokens) + vectors * (Base::CHUNK / BLOCK);
    }

    static void prepare(const float* input, int columns, char* chunk) {
        for (auto* x = (typename Base::Input*)chunk; columns;
             columns -= BLOCK, input += BLOCK, x++) {
            const float scale = quantize(input, x->integers);
            x->numbers[0] = bits_of(scale);
            EACH(g, Base::PER_BLOCK) {
                int16_t total = 0;
#pragma GCC unroll 1
                for (int i = 0; i < LAYOUT.group; i++) total += x->integers[g * LAYOUT.group + i];
                if constexpr (BIAS != 0) x->numbers[Base::START + g] = -BIAS * total;
                if constexpr (LAYOUT.has_offset)
                    x->numbers[Base::TOTAL + g] = bits_of(total * scale);
            }
            if constexpr (WIDENS) Dot::reorder(x->integers);
        }
    }

    NOINLINE static void unpack(const char* const* rows, int vectors, int64_t column, int columns,
                                typename Base::Panel& panel, Prefetch& shared) {
        Prefetch prefetch = shared;
        for (int vector = 0; vector < vectors; vector++, rows += LANES) {
            const int v = vector % Base::VECTORS;
            auto* groups = panel[vector / Base::VECTORS];
            auto put = [&](int n, const Sixteen& integers) INLINE {
                auto* steps =
                    groups[n * 16 / LAYOUT.group].steps + n * 16 % LAYOUT.group / 4 * (1 + WIDENS);
                EACH(i, 4) {
                    if constexpr (WIDENS)
                        Dot::widen(integers.words[i], steps[2 * i][v], steps[2 * i + 1][v]);
                    else steps[i][v] = add_to_bytes(integers.words[i], BIAS);
                }
                if (n % 2) prefetch.tick();
            };
            auto put_scaling = [&](int g, Floats scale, Floats offset) INLINE {
                groups[g].scaling[0][v] = scale;
                if constexpr (LAYOUT.has_offset) groups[g].scaling[1][v] = offset;
            };
            size_t at = column / LAYOUT.weights * LAYOUT.bytes;
            for (int done = 0; done < columns; done += LAYOUT.weights, at += LAYOUT.bytes) {
                read_record<TYPE>(rows, at, put, put_scaling);
                groups += LAYOUT.weights / LAYOUT.group;
            }
        }
        shared.address = prefetch.address;
    }

    INLINE static void multiply(const Chunk& chunk, typename Base::Panel& panel,
                                Prefetch& prefetch) {
        unpack(chunk.rows, chunk.vectors, chunk.column, chunk.columns, panel, prefetch);
        in_parts(chunk.token_count, Base::TOKENS, [&](int first, int count) INLINE {
            Base::add(panel, chunk.vectors, chunk.columns, chunk.tokens + first, count,
                      chunk.input_offset, chunk.sums + first, prefetch);
        });
    }
};

}  // namespace
