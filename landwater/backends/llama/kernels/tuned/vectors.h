// Vectors of LANES numbers, which the including file defines. A lane holds one output: one row of
// weights, one key or one column of the values. So no sum ever runs across lanes.
#pragma once
#include "../definition/functions.h"

#define EACH(i, count) _Pragma("GCC unroll 32") for (int i = 0; i < (count); i++)
#define NOINLINE __attribute__((noinline))

namespace {

typedef float Floats __attribute__((vector_size(4 * LANES), may_alias));
typedef int32_t Ints __attribute__((vector_size(4 * LANES), may_alias));
typedef uint32_t Words __attribute__((vector_size(4 * LANES), may_alias));
typedef int16_t Shorts __attribute__((vector_size(4 * LANES), may_alias));
typedef uint8_t Bytes __attribute__((vector_size(4 * LANES), may_alias));

constexpr int TILE_VECTORS = TILE_ROWS / LANES;

// Sixteen bytes from each of LANES rows. Lane r of words[i] holds bytes 4i to 4i + 3 of row r.
struct Sixteen {
    Words words[4];

    template <class Function>
    INLINE Sixteen map(Function function) const {
        return {{function(words[0]), function(words[1]), function(words[2]), function(words[3])}};
    }
    INLINE Sixteen operator|(const Sixteen& other) const {
        const Words *a = words, *b = other.words;
        return {{a[0] | b[0], a[1] | b[1], a[2] | b[2], a[3] | b[3]}};
    }
};

// Each kind of CPU defines these.
INLINE inline Floats fused(Floats a, Floats b, Floats c);  // a * b + c, rounded once
INLINE inline Floats load_halves(const char* from);
INLINE inline void split_halves(Words pairs, Floats& low, Floats& high);
INLINE inline Words look_up(const int8_t* sixteen_levels, Words bytes);
INLINE inline Sixteen load_transposed(const char* const* rows, size_t offset);

INLINE inline Floats splat(float x) { return x - Floats{}; }
INLINE inline Ints splat(int32_t x) { return x - Ints{}; }
INLINE inline Floats to_floats(Ints x) { return __builtin_convertvector(x, Floats); }
INLINE inline Words add_to_bytes(Words x, int amount) { return Words(Bytes(x) + uint8_t(amount)); }

template <int N>
struct Count {
    static constexpr int VALUE = N;
};

// Calls `visit(Count<count>{})`, for a count from 1 to MOST.
template <int MOST, class Visit>
INLINE inline void with_count(int count, Visit visit) {
    if (count == MOST) return visit(Count<MOST>{});
    if constexpr (MOST > 1) with_count<MOST - 1>(count, visit);
}

// Cuts `total` things into the fewest parts of at most `most`, as evenly as can be.
template <class Visit>
INLINE inline void in_parts(int total, int most, Visit visit) {
    if (total <= most) return visit(0, total);
    const int parts = (total + most - 1) / most, size = total / parts, larger = total % parts;
    for (int part = 0, start = 0; part < parts; start += size + (part++ < larger))
        visit(start, size + (part < larger));
}

// Asks for memory a few lines at a time, so that its wait overlaps the arithmetic.
struct Prefetch {
    uintptr_t address = 0, end = 0, step = 0;

    INLINE void tick() {
        for (uintptr_t stop = address + step; address < stop && address < end; address += 64)
            __builtin_prefetch((const void*)address, 0, 2);
    }
};

}  // namespace
