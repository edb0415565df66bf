"""Which arithmetic a model gets on this machine, found by decoding a few tokens."""

from dataclasses import dataclass

from landwater.backends.llama import native
from landwater.backends.llama.context import Context
from landwater.backends.llama.kernels.choice import KernelChoice, choose
from landwater.backends.llama.kernels.library import Kernels
from landwater.backends.llama.model import Model
from landwater.store.arithmetic import MIXED, PORTABLE, STOCK, Machine, Origin


@dataclass(frozen=True)
class Arithmetic:
    """`name` is as in run.json. `notice` is one line for the user, if it is not as asked."""

    name: str
    kernels: Kernels | None
    notice: str | None
    # A sequence's memory, as llama.cpp reports it. A formula would need a case per architecture.
    fixed_bytes: int
    token_bytes: int

    @property
    def origin(self) -> Origin:
        """Of what is computed with it on this machine."""
        machine = Machine.of(native.describe_machine())
        kernels = f"own ({self.kernels.name})" if self.kernels else "stock"
        versions = machine.versions | {"kernels": kernels}
        return Origin(self.name, [machine.model_copy(update={"versions": versions})])

    @property
    def is_portable(self) -> bool:
        return self.name == PORTABLE


def try_model(model: Model, *, threads: int, stock: bool) -> Arithmetic:
    """With `stock`, llama.cpp's kernels compute everything."""
    choice = KernelChoice() if stock else choose()
    context = Context(model, lanes=1, length=4, threads=threads, kernels=choice.kernels)
    sizes = []
    for _ in range(2):
        context.feed(0, (0, 0))
        sizes.append(context.state_bytes(0))
    token_bytes = (sizes[1] - sizes[0]) // 2
    name, notice = PORTABLE if choice.kernels else STOCK, choice.notice
    if choice.kernels and (operation := choice.kernels.undefined_operation()):
        name = MIXED
        notice = (
            f"These results are not portable between CPUs: {model.name} needs {operation}, "
            "which the portable arithmetic leaves to llama.cpp."
        )
    return Arithmetic(name, choice.kernels, notice, sizes[0] - 2 * token_bytes, token_bytes)
