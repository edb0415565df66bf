"""ggml's tensors, as far as reading a graph and repeating a part of it needs them."""

import ctypes
from ctypes import c_char, c_int, c_int32, c_int64, c_size_t, c_void_p

import numpy as np

from landwater.backends.llama.native import function

F32, I32 = 0, 26  # enum ggml_type


class Tensor(ctypes.Structure):
    """How `struct ggml_tensor` begins. `ne` is the shape and `nb` the strides, innermost first."""

    _fields_ = (
        ("type", c_int),
        ("buffer", c_void_p),
        ("ne", c_int64 * 4),
        ("nb", c_size_t * 4),
        ("op", c_int),
        ("op_params", c_int32 * 16),
        ("flags", c_int32),
        ("src", c_void_p * 10),
        ("view_src", c_void_p),
        ("view_offs", c_size_t),
        ("data", c_void_p),
    )

    def rows(self, dtype: type = np.uint8) -> np.ndarray:
        """A view of a matrix, with all that lies between the start of one row and the next."""
        memory = (c_char * (self.ne[1] * self.nb[1])).from_address(self.data)
        return np.frombuffer(memory, dtype).reshape(self.ne[1], -1)


class InitParams(ctypes.Structure):
    """`struct ggml_init_params`."""

    _fields_ = (("size", c_size_t), ("buffer", c_void_p), ("no_alloc", ctypes.c_bool))


name_of = function("ggml_get_name", ctypes.c_char_p, c_void_p)
operation_of = function("ggml_op_desc", ctypes.c_char_p, c_void_p)
