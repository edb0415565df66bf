// AVX-512 without VNNI.
#include "avx512.h"

#include "x86_dots.h"

const InstructionSet AVX512 = instruction_set<WithoutDotProduct>();
