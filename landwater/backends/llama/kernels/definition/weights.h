// GGUF's types of weights, read one number at a time.
//
// A quantized weight is `scale * integer + offset`. The scale and the offset belong to a group of
// 16 or 32 adjacent weights, and a file stores records of one or more groups.
#pragma once
#include "functions.h"

namespace {

struct Layout {
    int weights, bytes;  // Of a record. Zero for a type that has no definition here.
    int group;           // Zero for floats.
    bool has_offset;
};

constexpr Layout layout_of(host::Type type) {
    switch (type) {
        case host::F32: return {1, 4, 0, false};
        case host::F16:
        case host::BF16: return {1, 2, 0, false};
        case host::Q8_0: return {32, 34, 32, false};
        case host::Q4_0:
        case host::IQ4_NL: return {32, 18, 32, false};
        case host::Q4_1: return {32, 20, 32, true};
        case host::Q5_0: return {32, 22, 32, false};
        case host::Q5_1: return {32, 24, 32, true};
        case host::MXFP4: return {32, 17, 32, false};
        case host::Q2_K: return {256, 84, 16, true};
        case host::Q3_K: return {256, 110, 16, false};
        case host::Q4_K: return {256, 144, 32, true};
        case host::Q5_K: return {256, 176, 32, true};
        case host::Q6_K: return {256, 210, 16, false};
        case host::IQ4_XS: return {256, 136, 32, false};
        default: return {};
    }
}

// MXFP4's four-bit floats are doubled to make them integers, and its scales halved to match.
constexpr int8_t MXFP4_LEVELS[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
constexpr int8_t IQ4_LEVELS[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                   1,    13,   25,  38,  53,  69,  89,  113};

inline float float_weight(host::Type type, const char* row, int64_t i) {
    if (type == host::F32) return read<float>(row + 4 * i);
    uint32_t bits = read<uint16_t>(row + 2 * i);
    return type == host::F16 ? from_half(bits) : float_of(bits << 16);
}

// The integer of weight `i` of a record.
INLINE inline int integer_of(host::Type type, const uint8_t* record, int i) {
    // Numbers of `width` bits from byte `start` on. Each run of bytes holds that many numbers in
    // its lowest bits, the next as many in the bits above, and so on until it is full.
    auto field = [=](int start, int width, int run) {
        int per_run = run * 8 / width, place = i % per_run;
        return record[start + i / per_run * run + place % run] >> place / run * width &
               ((1 << width) - 1);
    };
    switch (type) {
        case host::Q8_0: return int8_t(record[2 + i]);
        case host::Q4_0: return field(2, 4, 16) - 8;
        case host::Q4_1: return field(4, 4, 16);
        case host::Q5_0: return field(6, 4, 16) + 16 * field(2, 1, 1) - 16;
        case host::Q5_1: return field(8, 4, 16) + 16 * field(4, 1, 1);
        case host::MXFP4: return MXFP4_LEVELS[field(1, 4, 16)];
        case host::IQ4_NL: return IQ4_LEVELS[field(2, 4, 16)];
        case host::IQ4_XS: return IQ4_LEVELS[field(8, 4, 16)];
        case host::Q2_K: return field(16, 2, 32);
        case host::Q3_K: return field(32, 2, 32) + 4 * field(0, 1, 32) - 4;
        case host::Q4_K: return field(16, 4, 32);
        case host::Q5_K: return field(48, 4, 32) + 16 * field(16, 1, 32);
        case host::Q6_K: return field(0, 4, 64) + 16 * field(128, 2, 32) - 32;
        default: return 0;
    }
}

struct Scaling {
    float scale, offset = 0;
};

// The scale and offset of group `g` of a record. None of these products rounds.
inline Scaling scaling_of(host::Type type, const uint8_t* record, int g) {
    auto half = [=](int start) { return from_half(read<uint16_t>(record + start)); };
    switch (type) {
        case host::Q4_1:
        case host::Q5_1: return {half(0), half(2)};
        case host::MXFP4: return {ldexpf(1, record[0] - 128)};
        case host::IQ4_XS: {
            int low = record[4 + g / 2] >> g % 2 * 4 & 15,
                high = record[2 + g / 4] >> g % 4 * 2 & 3;
            return {half(0) * (low + 16 * high - 32)};
        }
        case host::Q2_K: return {half(80) * (record[g] & 15), -half(82) * (record[g] >> 4)};
        case host::Q3_K: {
            int low = record[96 + g % 8] >> g / 8 * 4 & 15;
            return {half(108) * (low + 16 * (record[104 + g % 4] >> g / 4 * 2 & 3) - 32)};
        }
        case host::Q4_K:
        case host::Q5_K: {
            auto six_bits = [=](int start, int shift) {
                int first = record[start + g % 4];
                return g < 4 ? first & 63 : (record[8 + g] >> shift & 15) + 16 * (first >> 6);
            };
            return {half(0) * six_bits(4, 0), -half(2) * six_bits(8, 4)};
        }
        case host::Q6_K: return {half(208) * int8_t(record[192 + g])};
        default: return {half(0)};
    }
}

// Gives `visit(TypeTag<type>{})`, or zeros for a type that has no definition.
template <host::Type T>
struct TypeTag {
    static constexpr host::Type TYPE = T;
};

template <class Visit>
ProductKernel for_type(host::Type type, Visit visit) {
#define CASE(name) \
    case host::name: return visit(TypeTag<host::name>{});
    switch (type) {  // clang-format off
        CASE(F32) CASE(F16) CASE(BF16) CASE(Q8_0) CASE(Q4_0) CASE(Q4_1) CASE(Q5_0) CASE(Q5_1)
        CASE(MXFP4) CASE(IQ4_NL) CASE(IQ4_XS) CASE(Q2_K) CASE(Q3_K) CASE(Q4_K) CASE(Q5_K) CASE(Q6_K)
        default: return {};
    }  // clang-format on
#undef CASE
}

}  // namespace
