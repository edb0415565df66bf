// AMX's instructions. GCC 12's intrinsics do not say which memory they read, so it drops stores.
#pragma once
#include <cstdint>

struct alignas(64) TileConfiguration {
    uint8_t palette = 1, unused[15] = {};
    uint16_t row_bytes[16] = {};
    uint8_t rows[16] = {};
};

#ifndef EMULATED_TILES  // The tests define these in plain C++.
namespace {

inline void configure_tiles(const TileConfiguration& given) {
    asm volatile("ldtilecfg %0" ::"m"(given));
}
inline void release_tiles() { asm volatile("tilerelease"); }

template <int TILE>
inline void load_tile(const void* from, int64_t stride) {
    asm volatile("tileloadd (%0,%1,1), %%tmm%c2" ::"r"(from), "r"(stride), "i"(TILE) : "memory");
}

template <int TILE>
inline void store_tile(void* to, int64_t stride) {
    asm volatile("tilestored %%tmm%c2, (%0,%1,1)" ::"r"(to), "r"(stride), "i"(TILE) : "memory");
}

template <int RESULT, int LEFT, int RIGHT>  // Of signed bytes.
inline void multiply_tiles() {
    asm volatile("tilezero %%tmm%c0\n\ttdpbssd %%tmm%c2, %%tmm%c1, %%tmm%c0" ::"i"(RESULT),
                 "i"(LEFT), "i"(RIGHT));
}

}  // namespace
#endif
