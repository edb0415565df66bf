// ARM64 with the dot-product instructions, as in Apple's CPUs, Graviton 2 and the Raspberry Pi 5.
#include <arm_neon.h>

constexpr int LANES = 4, REGISTERS = 32;
#include "instruction_set.h"

namespace {

inline Floats fused(Floats a, Floats b, Floats c) {
    return Floats(vfmaq_f32(float32x4_t(c), float32x4_t(a), float32x4_t(b)));
}
inline Floats load_halves(const char* from) {
    return Floats(vcvt_f32_f16(read<float16x4_t>(from)));
}

inline Words look_up(const int8_t* levels, Words bytes) {
    return Words(vqtbl1q_s8(vld1q_s8(levels), uint8x16_t(bytes)));
}

inline void split_halves(Words pairs, Floats& low, Floats& high) {
    low = Floats(vcvt_f32_f16(vreinterpret_f16_u16(vmovn_u32(uint32x4_t(pairs)))));
    high = Floats(vcvt_f32_f16(vreinterpret_f16_u16(vshrn_n_u32(uint32x4_t(pairs), 16))));
}

inline Sixteen load_transposed(const char* const* rows, size_t offset) {
    uint32x4_t a[4];
    uint64x2_t b[4];
    EACH(i, 4) a[i] = read<uint32x4_t>(rows[i] + offset);
    EACH(i, 2) {
        b[i] = uint64x2_t(vzip1q_u32(a[2 * i], a[2 * i + 1]));
        b[i + 2] = uint64x2_t(vzip2q_u32(a[2 * i], a[2 * i + 1]));
    }
    return {{Words(vzip1q_u64(b[0], b[1])), Words(vzip2q_u64(b[0], b[1])),
             Words(vzip1q_u64(b[2], b[3])), Words(vzip2q_u64(b[2], b[3]))}};
}

struct NeonDot {
    using Integer = int8_t;
    static constexpr int VECTORS = 4, TOKENS = 4;
    static constexpr int bias(Range) { return 0; }

    // One load of a token serves four steps, since the instruction can pick a lane of it.
    template <int STEPS, int T>
    INLINE static void add(Ints (&sums)[T][VECTORS], const Words (*weights)[VECTORS],
                           const char* const* inputs) {
        EACH(four, STEPS / 4) {
            int8x16_t x[T];
            EACH(t, T) x[t] = read<int8x16_t>(inputs[t] + 16 * four);
            auto step = [&](auto lane) INLINE {
                constexpr int LANE = decltype(lane)::VALUE;
                EACH(v, VECTORS)
                    EACH(t, T) {
                        const int8x16_t w = int8x16_t(weights[4 * four + LANE][v]), input = x[t];
                        sums[t][v] = Ints(vdotq_laneq_s32(int32x4_t(sums[t][v]), w, input, LANE));
                    }
            };
            step(Count<0>{}), step(Count<1>{}), step(Count<2>{}), step(Count<3>{});
        }
    }
};

template <host::Type TYPE>
struct WithDotProduct {
    static constexpr ProductKernel KERNEL = kernel_of<Quantized<TYPE, NeonDot>>();
};

}  // namespace

const InstructionSet NEON = instruction_set<WithDotProduct>();
