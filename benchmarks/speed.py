"""Compare the shared engine with other ways of asking, in one run, taking turns.

`shared` covers the grid. In each round the other methods ask one whole row of what it covered.
Each method has a process of its own, so that its peak memory is its own.
"""

import argparse
import multiprocessing
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from typing import Any

import numpy as np

from benchmarks.methods import Engine, Lap, LlamaClass, Method, Server
from landwater.backends.llama.asker import this_machine
from landwater.backends.llama.plan import tree_size
from landwater.backends.llama.resources import usable_cores
from landwater.base.options import RunOptions
from landwater.cli.output import as_markdown
from landwater.errors import LandwaterError
from landwater.geo.lattice import Lattice
from landwater.scoring.metrics import Table
from landwater.workflows.request import Request

_HEADER = [
    "Method",
    "Points",
    "Points/s",
    "shared is",
    "Tokens a point",
    "× floor",
    "Log-odds off plain",
    "Outside decode",
    "Peak MB",
]
_TURNS = 30  # In a round. Short turns give all methods the same share of a noisy machine.
_own: list[Method] = []  # A worker process's method.


def _build(kind: type[Method], *arguments: Any) -> None:
    _own.append(kind(*arguments))


def _call(name: str, *arguments: Any) -> Any:
    return getattr(_own[0], name)(*arguments)


def measure(request: Request, names: list[str], rounds: int, rows: int | None) -> Table:
    by_row = np.arange(len(request.grid.lat)).reshape(len(Lattice.of_grid(request.grid).lat), -1)
    parts = np.array_split(by_row[:rows], min(rounds, len(by_row[:rows])))
    kinds = {
        "shared": (Engine, request.options, "shared"),
        "plain": (Engine, request.options, "plain"),
        "llama-reset": (LlamaClass, request.options, True),
        "llama": (LlamaClass, request.options, False),
        "server": (Server, request.options, by_row[0]),
    }
    laps: dict[str, list[Lap]] = {name: [] for name in names}
    drift = dict.fromkeys(names, 0.0)
    with ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        workers = {name: stack.enter_context(ProcessPoolExecutor(1, spawn)) for name in names}
        for name, worker in workers.items():
            print(f"Loading {name}", file=sys.stderr)
            worker.submit(_build, *kinds[name]).result()

        def each(call: str, *arguments: Any) -> dict[str, Any]:
            return {name: workers[name].submit(_call, call, *arguments).result() for name in names}

        for number, part in enumerate(parts, 1):
            middle = part[len(part) // 2]
            for name, worker in workers.items():
                worker.submit(_call, "begin", part.ravel() if name == "shared" else middle).result()
            for turn in range(_TURNS):
                each("turn", (turn + 1) / _TURNS)
            done = each("end")
            for name, lap in done.items():
                laps[name].append(lap)
                logits = lap.logits[middle - part[0, 0]] if name == "shared" else lap.logits
                drift[name] = max(
                    drift[name], np.max(np.ptp(logits - done["plain"].logits, axis=1))
                )
                print(
                    f"Round {number}, {name}: {len(lap.logits) / lap.seconds:.1f} points/s",
                    file=sys.stderr,
                )
        finished = each("finish")
    prompts = Method(request.options).prompts(by_row[:rows].ravel())
    floor = tree_size(list(map(tuple, prompts))) / len(prompts)
    machine = this_machine()
    heading = [
        f"{request.name}, {request.options.threads} threads",
        f"{machine.cpu}; {machine.cpu_features}; "
        f"llama-cpp-python {machine.versions['llama-cpp-python']}",
    ]
    whole = sum(map(len, prompts)) / len(prompts)
    note = f"Prompts average {whole:.2f} tokens, and the prefix-tree floor is {floor:.2f} a point."
    return Table(
        heading,
        [_HEADER, *(_row(name, laps, floor, drift[name], *finished[name]) for name in names)],
        [note],
    )


def _row(
    name: str, laps: dict[str, list[Lap]], floor: float, drift: float, label: str, peak: int
) -> list[str]:
    def points(own: list[Lap]) -> int:
        return sum(len(lap.logits) for lap in own)

    def rate(own: list[Lap]) -> float:
        return points(own) / sum(lap.seconds for lap in own)

    own = laps[name]
    tokens = sum(lap.tokens for lap in own) / points(own)
    decoding = sum(lap.decode_seconds or 0 for lap in own) / sum(lap.seconds for lap in own)
    return [
        label,
        f"{points(own):,}",
        f"{rate(own):.1f}",
        f"{rate(laps['shared']) / rate(own):.2f}×",
        f"{tokens:.2f}",
        f"{tokens / floor:.3f}",
        f"{drift:.2g}",
        f"{1 - decoding:.1%}" if decoding else "n/a",
        f"{peak / 1e6:,.0f}",
    ]


def main() -> None:
    others = ["llama-reset", "llama", "server"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="smollm2-135m")
    parser.add_argument("--task", default="land-water", help="elevation is asked as bands")
    parser.add_argument("--phrasing")
    parser.add_argument("--step", type=float, default=2)
    parser.add_argument("--threads", type=int, default=usable_cores())
    parser.add_argument("--lanes", type=int)
    parser.add_argument("--numa")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--rows", type=int, help="cover only this many rows of the grid")
    parser.add_argument(
        "--against", nargs="*", choices=others, default=others, help="besides plain"
    )
    options = vars(parser.parse_args())
    rounds, rows, against = (options.pop(name) for name in ("rounds", "rows", "against"))
    if "server" in against and not shutil.which("llama-server"):
        print("llama-server is not on the PATH, so it is left out.", file=sys.stderr)
        against.remove("server")
    try:
        request = Request(RunOptions.of(options))
        request.backend.describe(request.question)
        print(as_markdown(measure(request, ["shared", "plain", *against], rounds, rows)))
    except LandwaterError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
