// Which instruction sets this CPU and its operating system allow.
#include "kernels.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif
#if defined(__linux__)
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace {

#ifdef __x86_64__
bool has_amx() {
    unsigned a, b, c, features;
    constexpr unsigned TILES_AND_INT8 = 3u << 24;
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &features) || (~features & TILES_AND_INT8))
        return false;
#if defined(__linux__)  // There a process must ask before it uses the tile registers.
    constexpr int REQUEST_PERMISSION = 0x1023, TILE_DATA = 18;
    return syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0;
#else
    asm("xgetbv" : "=a"(a), "=d"(b) : "c"(0));
    return (a >> 17 & 3) == 3;
#endif
}
#endif

}  // namespace

const InstructionSet* find_instruction_set(const char* name) {
    auto is = [=](const char* other) { return !strcmp(name, other); };
    if (is("scalar")) return &SCALAR;
#if defined(__x86_64__)
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return nullptr;
    if (is("avx2")) return &AVX2;
    if (!__builtin_cpu_supports("avx512bw") || !__builtin_cpu_supports("avx512vl")) return nullptr;
    if (is("avx512")) return &AVX512;
    if (!__builtin_cpu_supports("avx512vnni")) return nullptr;
    if (is("avx512-vnni")) return &AVX512_VNNI;
    if (is("amx") && has_amx()) return &AMX;
#elif defined(__aarch64__) && defined(__linux__)
    if (is("neon") && (getauxval(AT_HWCAP) & HWCAP_ASIMDDP)) return &NEON;
#elif defined(__aarch64__)  // Every Apple CPU has the dot products. Elsewhere the proof will tell.
    if (is("neon")) return &NEON;
#endif
    return nullptr;
}
