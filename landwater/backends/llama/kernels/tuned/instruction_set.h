// Puts an instruction set together. `QuantizedKernel<type>::KERNEL` multiplies quantized weights.
#pragma once
#include "../definition/rows.h"
#include "heads.h"
#include "quantized.h"

namespace {

template <template <host::Type> class QuantizedKernel>
ProductKernel product(host::Type type) {
    return for_type(type, [](auto tag) -> ProductKernel {
        constexpr host::Type TYPE = decltype(tag)::TYPE;
        if constexpr (layout_of(TYPE).group == 0) return kernel_of<Float<TYPE>>();
        else return QuantizedKernel<TYPE>::KERNEL;
    });
}

template <template <host::Type> class QuantizedKernel>
constexpr InstructionSet instruction_set() {
    return {product<QuantizedKernel>,
            {Float<host::F16>::COLUMN_MULTIPLE, attend},
            row_kernel,
            exponentiate};
}

}  // namespace
