// The arithmetic instructions of a Q8_0 product with nothing else: no loads and no dependencies.
// `steps(name, count)` runs them, and returns the number of products that they would make.
#include <cstdint>
#include <cstring>

#define TWICE(code) code code
#define EIGHT(step) step(0) step(1) step(2) step(3) step(4) step(5) step(6) step(7)

#ifdef __x86_64__
#define REPEAT(code)                                                                           \
    asm volatile("vzeroall\n 1:" code "dec %0\n jnz 1b\n vzeroupper" : "+r"(left) :            \
                 : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",     \
                   "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15", "cc")
// Eight vectors of sums take a block of 32 products each, and are then scaled.
#define SCALE(r, n)                                 \
    "vcvtdq2ps %%" r "mm" #n ", %%" r "mm8\n"       \
    "vmulps %%" r "mm10, %%" r "mm10, %%" r "mm9\n" \
    "vfmadd231ps %%" r "mm9, %%" r "mm9, %%" r "mm8\n"
#define WIDE(r, n) "vpmaddwd %%" r "mm10, %%" r "mm10, %%" r "mm8\n vpaddd %%" r "mm8, %%" r "mm" #n ", %%" r "mm" #n "\n"
#define WIDE_Y(n) WIDE("y", n)
#define WIDE_Z(n) WIDE("z", n)
#define SCALE_Y(n) SCALE("y", n)
#define SCALE_Z(n) SCALE("z", n)
#define VNNI(n) "vpdpbusd %%zmm10, %%zmm10, %%zmm" #n "\n"
#else
#define REPEAT(code)                                                                      \
    asm volatile(".arch armv8.2-a+dotprod\n 1:" code "subs %0, %0, 1\n b.ne 1b" : "+r"(left) : \
                 : "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v16", "v17", "v18", "cc")
#define SDOT(n) "sdot v" #n ".4s, v18.16b, v18.16b\n"
#define SCALE(n) "scvtf v16.4s, v" #n ".4s\n fmul v17.4s, v18.4s, v18.4s\n fmla v16.4s, v17.4s, v17.4s\n"
#endif

extern "C" int64_t steps(const char* name, int64_t count) {
    int64_t left = count, lanes = 0;
    auto is = [=](const char* other) { return !strcmp(name, other); };
#ifdef __x86_64__
    if (is("avx2")) {
        REPEAT(TWICE(TWICE(TWICE(TWICE(EIGHT(WIDE_Y))))) EIGHT(SCALE_Y));
        lanes = 8;
    } else if (is("avx512")) {
        REPEAT(TWICE(TWICE(TWICE(TWICE(EIGHT(WIDE_Z))))) EIGHT(SCALE_Z));
        lanes = 16;
    } else if (is("avx512-vnni")) {
        REPEAT(TWICE(TWICE(TWICE(EIGHT(VNNI)))) EIGHT(SCALE_Z));
        lanes = 16;
    } else if (is("amx")) {  // The tiles work beside the scaling, which sets the limit.
        REPEAT(EIGHT(SCALE_Z));
        lanes = 16;
    }
#else
    if (is("neon")) {
        REPEAT(TWICE(TWICE(TWICE(EIGHT(SDOT)))) EIGHT(SCALE));
        lanes = 4;
    }
#endif
    return count * 8 * 32 * lanes;
}
