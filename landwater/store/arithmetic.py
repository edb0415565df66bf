"""The arithmetics that a record can name, and the rule that a run has only one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from landwater.base.settings import Settings
from landwater.errors import InputError

PORTABLE: Final = "portable-1"  # docs/arithmetic.md. Every CPU gives the same bits.
MIXED: Final = "mixed-1"  # The same, but with some operations left to llama.cpp.
STOCK: Final = "stock"  # llama.cpp's.
_ASK_ANEW = "what it holds is kept, so choose another --out to ask anew"


class Machine(Settings):
    """A CPU with its software, which decide the bits of any arithmetic but the portable one."""

    cpu: str
    cpu_features: str
    platform: str
    versions: dict[str, str]

    @property
    def build(self) -> tuple[str | None, ...]:
        return self.cpu, self.platform, self.cpu_features, self.versions.get("llama-cpp-python")


@dataclass(frozen=True)
class Origin:
    """What computed some results. A served model's have no `arithmetic`."""

    arithmetic: str | None = None
    machines: Sequence[Machine] = ()

    def conflict(self, other: "Origin") -> str | None:
        """Why `other`'s results cannot join these, as a phrase that follows "computed"."""
        if self.arithmetic != other.arithmetic:
            return f"in the {self.arithmetic} arithmetic, not {other.arithmetic}"
        builds = {machine.build for machine in other.machines}
        strangers = [m.cpu for m in self.machines if builds - {m.build}]
        if strangers and self.arithmetic != PORTABLE:
            return (
                f"in the {self.arithmetic} arithmetic on another CPU or build of llama.cpp "
                f"({strangers[0]}), which rounds differently"
            )
        return None

    def require_joinable(self, here: "Origin", folder: Path) -> None:
        """Raise unless what is computed `here` may be added to the results in `folder`."""
        if conflict := self.conflict(here):
            raise InputError(
                f"{folder} was begun {conflict}; {_ASK_ANEW}, or resume it where it was begun"
            )

    def require_kernels(self, kernels: str, folder: Path) -> None:
        """Raise if `--kernels` asks for another arithmetic than that of the results in `folder`."""
        if (kernels == "stock") != (self.arithmetic == STOCK):
            raise InputError(
                f"{folder} was computed in the {self.arithmetic} arithmetic, which --kernels "
                f"{kernels} does not give; {_ASK_ANEW}, or drop --kernels"
            )
