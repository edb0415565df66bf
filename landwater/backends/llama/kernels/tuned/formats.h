// The quantized types of definition/weights.h, read from LANES rows at once.
#pragma once
#include "../definition/weights.h"
#include "vectors.h"

namespace {

struct Range {
    int lowest, highest;
};

constexpr Range integer_range(host::Type type) {
    switch (type) {
        case host::Q2_K: return {0, 3};
        case host::Q3_K: return {-4, 3};
        case host::Q4_0: return {-8, 7};
        case host::Q4_1:
        case host::Q4_K: return {0, 15};
        case host::MXFP4: return {-12, 12};
        case host::Q5_0: return {-16, 15};
        case host::Q5_1:
        case host::Q5_K: return {0, 31};
        case host::Q6_K: return {-32, 31};
        default: return {-128, 127};
    }
}

// From each byte, `width` bits that start at bit `from`, moved to bit `to`.
INLINE inline Sixteen bits(const Sixteen& bytes, int from, int width, int to = 0) {
    return bytes.map([=](Words x) INLINE {
        return (from > to ? x >> (from - to) : x << (to - from)) &
               (((1 << width) - 1) << to) * 0x01010101u;
    });
}

// The low sixteen bits of each lane, one to a byte, as bit 4.
INLINE inline Sixteen spread(Words flags) {
    const Sixteen fours = {{flags, flags >> 4, flags >> 8, flags >> 12}};
    return fours.map([](Words x) INLINE { return (x & 15) * 0x02040810 & 0x10101010; });
}

INLINE inline Ints byte_at(const Sixteen& bytes, int i) {
    return Ints(bytes.words[i / 4] >> i % 4 * 8 & 255);
}

INLINE inline Floats half_at(const Sixteen& bytes, int i) {
    Floats halves[2];
    split_halves(bytes.words[i / 4], halves[0], halves[1]);
    return halves[i / 2 % 2];
}

// Reads one record of each row. `put(n, integers)` takes weights 16n to 16n + 15 as signed bytes,
// and `put_scaling(g, scale, offset)` those of group g. No load passes the end of the record.
template <host::Type TYPE, class Put, class PutScaling>
INLINE inline void read_record(const char* const* rows, size_t start, Put put,
                               PutScaling put_scaling) {
    using namespace host;
    auto at = [&](int offset) INLINE { return load_transposed(rows, start + offset); };
    auto put_unsigned = [&](int n, const Sixteen& x) INLINE {
        put(n, x.map([](Words w) INLINE { return add_to_bytes(w, integer_range(TYPE).lowest); }));
    };
    auto put_levels = [&](int n, const int8_t* levels, const Sixteen& x) INLINE {
        EACH(h, 2)
            put(n + h, bits(x, 4 * h, 4).map([=](Words w) INLINE { return look_up(levels, w); }));
    };
    constexpr int SIZE = layout_of(TYPE).bytes;
    constexpr Floats NO_OFFSET = {};

    if constexpr (TYPE == MXFP4) {
        const Ints power = byte_at(at(0), 0), tiny = power < 2;
        put_scaling(0, Floats((tiny & (power + 1) << 21) | (~tiny & Ints(Words(power - 1) << 23))),
                    NO_OFFSET);
        put_levels(0, MXFP4_LEVELS, at(1));
    } else if constexpr (layout_of(TYPE).weights == 32) {
        const Sixteen head = at(0), last = at(SIZE - 16);
        put_scaling(0, half_at(head, 0), half_at(head, 2));
        if constexpr (TYPE == Q8_0) put(0, at(2)), put(1, last);
        if constexpr (TYPE == IQ4_NL) put_levels(0, IQ4_LEVELS, last);
        if constexpr (TYPE == Q4_0 || TYPE == Q4_1)
            EACH(h, 2) put_unsigned(h, bits(last, 4 * h, 4));
        if constexpr (TYPE == Q5_0 || TYPE == Q5_1) {
            const Words fifths =
                TYPE == Q5_1 ? head.words[1] : head.words[0] >> 16 | head.words[1] << 16;
            EACH(h, 2) put_unsigned(h, bits(last, 4 * h, 4) | spread(fifths >> 16 * h));
        }
    } else if constexpr (TYPE == IQ4_XS) {
        const Sixteen head = at(0);
        const Floats scale = half_at(head, 0);
        for (int g = 0; g < 8; g++) {
            Words low = head.words[1] >> 4 * g & 15, high = head.words[0] >> (16 + 2 * g) & 3;
            put_scaling(g, scale * to_floats(Ints(low | high << 4) - 32), NO_OFFSET);
            put_levels(2 * g, IQ4_LEVELS, at(8 + 16 * g));
        }
    } else if constexpr (TYPE == Q4_K || TYPE == Q5_K) {
        const Sixteen head = at(0);
        const Floats scale = half_at(head, 0), minimum = -half_at(head, 2);
        const Words* w = head.words;
        const Sixteen six_bits = {
            {w[1] & 0x3f3f3f3f, (w[3] & 0x0f0f0f0f) | (w[1] >> 2 & 0x30303030), w[2] & 0x3f3f3f3f,
             (w[3] >> 4 & 0x0f0f0f0f) | (w[2] >> 2 & 0x30303030)}};
        EACH(g, 8)
            put_scaling(g, scale * to_floats(byte_at(six_bits, g)),
                        minimum * to_floats(byte_at(six_bits, 8 + g)));
        for (int h = 0; h < 2; h++) {
            Sixteen fifths = TYPE == Q5_K ? at(16 + 16 * h) : Sixteen{};
            for (int run = 0; run < 4; run++) {
                const Sixteen low = at(SIZE - 128 + 32 * run + 16 * h);
                EACH(i, 2) put(4 * run + 2 * i + h, bits(low, 4 * i, 4) | bits(fifths, i, 1, 4));
                fifths = fifths.map([](Words x) INLINE { return x >> 2; });
            }
        }
    } else if constexpr (TYPE == Q6_K) {
        const Sixteen scales = at(192);
        const Floats scale = half_at(at(194), 14);
        EACH(g, 16) put_scaling(g, scale * to_floats((byte_at(scales, g) ^ 128) - 128), NO_OFFSET);
        for (int run = 0; run < 2; run++)
            for (int h = 0; h < 2; h++) {
                const Sixteen high = at(128 + 32 * run + 16 * h);
                EACH(j, 2) {
                    const Sixteen low = at(64 * run + 32 * j + 16 * h);
                    EACH(i, 2)
                        put_unsigned(8 * run + 4 * i + 2 * j + h,
                                     bits(low, 4 * i, 4) | bits(high, 4 * i + 2 * j, 2, 4));
                }
            }
    } else {
        static_assert(TYPE == Q2_K || TYPE == Q3_K);
        const Sixteen scales = at(TYPE == Q2_K ? 0 : 94), last = at(SIZE - 16);
        const Floats a = half_at(last, 12), b = half_at(last, 14);
        EACH(g, 16) {
            if (TYPE == Q2_K) {
                put_scaling(g, a * to_floats(byte_at(scales, g) & 15),
                            -b * to_floats(byte_at(scales, g) >> 4));
            } else {
                Ints low = byte_at(scales, 2 + g % 8) >> g / 8 * 4 & 15;
                Ints high = byte_at(scales, 10 + g % 4) >> g / 4 * 2 & 3;
                put_scaling(g, b * to_floats((low | high << 4) - 32), NO_OFFSET);
            }
        }
        for (int h = 0; h < 2; h++) {
            Sixteen thirds = TYPE == Q3_K ? at(16 * h) : Sixteen{};
            for (int run = 0; run < 2; run++) {
                const Sixteen low = at((TYPE == Q2_K ? 16 : 32) + 32 * run + 16 * h);
                EACH(i, 4)
                    put_unsigned(8 * run + 2 * i + h, bits(low, 2 * i, 2) | bits(thirds, i, 1, 2));
                thirds = thirds.map([](Words x) INLINE { return x >> 4; });
            }
        }
    }
}

}  // namespace
