#include "vnni_dot.h"

namespace {

template <host::Type TYPE>
struct WithVnni {
    static constexpr ProductKernel KERNEL = kernel_of<Quantized<TYPE, VnniDot>>();
};

}  // namespace

const InstructionSet AVX512_VNNI = instruction_set<WithVnni>();
