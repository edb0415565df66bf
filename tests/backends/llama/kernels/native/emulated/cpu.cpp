// In place of the kernels' cpu.cpp: every emulated instruction set is at hand.
#include "kernels.h"

const InstructionSet* find_instruction_set(const char* name) {
    if (!strcmp(name, "avx512")) return &AVX512;
    if (!strcmp(name, "avx512-vnni")) return &AVX512_VNNI;
    return strcmp(name, "amx") ? nullptr : &AMX;
}
