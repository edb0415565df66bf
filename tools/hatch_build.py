"""Hatch's hooks: compile the kernels into the package, or leave out all that needs a compiler.

With LANDWATER_SCORING_ONLY=1, landwater installs without llama.cpp. It can then score, verify and
draw runs, but not ask a local model.
"""

import os
import runpy
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface

SCORING_ONLY = os.environ.get("LANDWATER_SCORING_ONLY") == "1"
KERNELS = Path("landwater/backends/llama/kernels")


class Dependencies(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        compiled = [] if SCORING_ONLY else self.config["compiled-dependencies"]
        metadata["dependencies"] = [*self.config["dependencies"], *compiled]


class Kernels(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if SCORING_ONLY:
            return
        folder = Path(self.root, KERNELS)
        build = runpy.run_path(str(folder / "build.py"))  # Importing it would import the package.
        for earlier in folder.glob("*.so"):
            earlier.unlink()
        try:
            library = build["build"](folder)
        except build["BuildError"] as error:
            self.app.display_warning(f"Installing without landwater's kernels: {error}.")
            return
        build_data["artifacts"].append(f"/{(KERNELS / library.name).as_posix()}")
        system = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{system}")  # Any Python can load it.
