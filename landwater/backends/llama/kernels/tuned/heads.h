// Attention: scores with a key in each lane, then a weighted sum with a column in each lane.
#pragma once
#include "floats.h"

namespace {

inline void score_keys(const Heads& heads) {
    using Keys = Float<host::F16>;
    FloatPanel panel;
    for (int cell = 0; cell < heads.cells; cell += TILE_ROWS) {
        const int vectors = least(TILE_ROWS, heads.cells - cell) / LANES;
        for (int column = 0; column < heads.key_size; column += FLOAT_CHUNK) {
            const int columns = least(FLOAT_CHUNK, heads.key_size - column);
            for (int i = cell; i < cell + vectors * LANES; i++)
                for (int at = column; at < least(column + columns, heads.value_size); at += 32)
                    __builtin_prefetch(heads.values[i] + 2 * at, 0, 2);
            Prefetch none;
            Keys::unpack(heads.keys + cell, vectors, column, columns, panel, none);
            in_parts(heads.query_count, FLOAT_TOKENS, [&](int first, int count) {
                const float* queries[FLOAT_TOKENS];
                float* scores[FLOAT_TOKENS];
                for (int t = 0; t < count; t++) {
                    queries[t] = heads.queries[first + t].vector + column;
                    scores[t] = heads.scores + int64_t(first + t) * heads.cells + cell;
                }
                add_panel(panel, vectors, columns, count, queries, scores, column == 0);
            });
        }
    }
}

// Turns a query's scores into the terms of its softmax, and returns the sink's term.
inline float exponentiate_scores(const Heads& heads, const Query& query, float* scores) {
    const float scale = heads.scale, cap = heads.soft_cap;
    if (cap)
        fill(scores, heads.cells,
             [=](int64_t i) INLINE { return cap * hyperbolic_tangent(scores[i] * scale / cap); });
    const Floats factor = splat(cap ? 1.f : scale);
    Floats tops = splat(query.sink);
    for (int cell = 0; cell < heads.cells; cell += LANES) {
        const Floats mask = load_halves((const char*)(query.mask + cell));
        Floats& some = *(Floats*)(scores + cell);
        some = mask == -INFINITY ? mask : some * factor + mask;
        tops = some > tops ? some : tops;
    }
    float top = tops[0];
    EACH(i, LANES) top = tops[i] > top ? tops[i] : top;
    fill(scores, heads.cells, [=](int64_t i) INLINE { return exponential(scores[i] - top); });
    return query.sink == -INFINITY ? 0 : exponential(query.sink - top);
}

template <int T>
void weigh_values(const Heads& heads, int first) {
    const float* terms[T];
    float *outputs[T], sinks[T], totals[T] = {};
    for (int t = 0; t < T; t++) {
        float* scores = heads.scores + int64_t(first + t) * heads.cells;
        sinks[t] = exponentiate_scores(heads, heads.queries[first + t], scores);
        terms[t] = scores, outputs[t] = heads.queries[first + t].output;
    }
    int cells = heads.cells;  // Without the last ones, which all these queries have masked.
    for (bool masked = true; masked && cells > 1; cells -= masked)
        EACH(t, T) masked &= heads.queries[first + t].mask[cells - 1] == MASKED;
    for (int cell = 0; cell < cells; cell++)
        EACH(t, T) totals[t] += terms[t][cell];
    const char* const* values = heads.values;
    add_weighted_rows<T, float_vectors(T)>(
        [=](int64_t cell, int v) INLINE { return load_halves(values[cell] + 2 * LANES * v); },
        cells, 0, heads.value_size / LANES, terms, outputs, true);
    for (int t = 0; t < T; t++) {
        float* output = outputs[t];
        const float factor = 1 / (totals[t] + sinks[t]);
        fill(output, heads.value_size, [=](int64_t i) { return output[i] * factor + 0.f; });
    }
}

inline void attend(const Heads& heads) {
    score_keys(heads);
    in_parts(heads.query_count, FLOAT_TOKENS, [&](int first, int count) {
        with_count<FLOAT_TOKENS>(count,
                                 [&](auto n) { weigh_values<decltype(n)::VALUE>(heads, first); });
    });
}

}  // namespace
