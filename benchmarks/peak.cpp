// Each instruction set's arithmetic with nothing else: no loads, no scales, and no dependencies.
// Each function returns the number of products that so many steps would make.
#include <cstdint>

#define EIGHT(step) step(0) step(1) step(2) step(3) step(4) step(5) step(6) step(7)
#define REPEAT(step)                                                                           \
    asm volatile("vzeroall\n 1:" EIGHT(step) "dec %0\n jnz 1b\n vzeroupper" : "+r"(left) :     \
                 : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",     \
                   "xmm9", "xmm10", "cc")

#define VNNI(sum)                       \
    "vpxor %%xmm8, %%xmm8, %%xmm8\n"    \
    "vpdpbusd %%zmm10, %%zmm10, %%zmm8\n" \
    "vcvtdq2ps %%zmm8, %%zmm8\n"        \
    "vfmadd231ps %%zmm8, %%zmm10, %%zmm" #sum "\n"

#define AVX2(sum)                         \
    "vpmaddwd %%ymm10, %%ymm10, %%ymm8\n" \
    "vpmaddwd %%ymm10, %%ymm10, %%ymm9\n" \
    "vpaddd %%ymm9, %%ymm8, %%ymm8\n"     \
    "vcvtdq2ps %%ymm8, %%ymm8\n"          \
    "vfmadd231ps %%ymm8, %%ymm10, %%ymm" #sum "\n"

extern "C" int64_t avx512_vnni(int64_t steps) {
    int64_t left = steps;
    REPEAT(VNNI);
    return steps * 8 * 64;
}

extern "C" int64_t avx2(int64_t steps) {
    int64_t left = steps;
    REPEAT(AVX2);
    return steps * 8 * 32;
}
