"""Compare the shared engine with other ways of asking, in one run, taking turns.

`shared` covers the grid, or a window of it. In each round the slower methods ask some whole rows of
what it covered. Each method has a process of its own, so that its peak memory is its own.
"""

import argparse
import multiprocessing
import shutil
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks.methods import Engine, Lap, Method
from benchmarks.rivals import LlamaClass, Server
from landwater.backends.llama.native import describe_machine
from landwater.backends.resources import usable_cores
from landwater.base.options import RunOptions
from landwater.cli.output import as_markdown
from landwater.errors import LandwaterError
from landwater.scoring.metrics import Table
from landwater.store.arithmetic import Machine
from tests.support.asking import tree_size

OTHERS = ("stock", "defaults", "llama-reset", "llama", "server")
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


def _middle(grid: np.ndarray, columns: int | None) -> np.ndarray:
    """Either side of the meridian, since a longitude shares most tokens with its mirror image."""
    return grid[:, max(0, (grid.shape[1] - (columns or grid.size)) // 2) :][:, :columns]


def measure(
    options: RunOptions,
    against: Sequence[str],
    *,
    rounds: int,
    rows: int | None,
    columns: int | None,
    slots: Sequence[int],
    servers: Sequence[str],
) -> Table:
    reader, stock = Method(options), replace(options, kernels="stock")
    grid = np.arange(len(reader.points)).reshape(len(np.unique(reader.points.lat)), -1)
    window, trial = _middle(grid, columns)[:rows], _middle(grid, 1 + max(32, *slots))[-1]
    kinds = {
        "shared": (Engine, options),
        "stock": (Engine, stock),
        "defaults": (Engine, stock, False),
        "plain": (Engine, replace(options, engine="plain")),
        "llama-reset": (LlamaClass, options, True),
        "llama": (LlamaClass, options, False),
        "server": (Server, options, slots, "llama-server"),
    } | {program: (Server, options, slots, program) for program in servers}
    names = [name for name in kinds if name in ("shared", "plain", *against, *servers)]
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

        each("prepare", trial)
        for number, part in enumerate(np.array_split(window, min(rounds, len(window))), 1):
            asked = each("begin", part)
            for turn in range(_TURNS):
                each("turn", (turn + 1) / _TURNS)
            done = each("end")
            for name, lap in done.items():
                laps[name].append(lap)
                off = lap.logits[np.isin(asked[name], asked["plain"])] - done["plain"].logits
                drift[name] = max(drift[name], np.ptp(off, axis=1).max())
                rate = len(lap.logits) / lap.cost(options.threads)
                print(f"Round {number}, {name}: {rate:.2f} points/s", file=sys.stderr)
        finished = each("finish")
    prompts = reader.prompts(window.ravel())
    floor = tree_size(list(map(tuple, prompts))) / len(prompts)
    machine = Machine.of(describe_machine())
    heading = [
        f"{reader.name}, {options.task}, {len(window)} rows by {window.shape[1]} columns "
        f"of the {options.step:g}° grid, "
        + ("one thread, by CPU time" if options.threads == 1 else f"{options.threads} threads"),
        f"{machine.cpu}; {machine.cpu_features}; "
        f"llama-cpp-python {machine.versions['llama-cpp-python']}",
    ]
    whole = sum(map(len, prompts)) / len(prompts)
    note = f"Prompts average {whole:.2f} tokens, and the prefix-tree floor is {floor:.2f} a point."
    return Table(
        heading,
        [
            _HEADER,
            *(
                _row(name, laps, options.threads, floor, drift[name], *finished[name])
                for name in names
            ),
        ],
        [note],
    )


def _row(
    name: str,
    laps: dict[str, list[Lap]],
    threads: int | None,
    floor: float,
    drift: float,
    label: str,
    peak: int,
) -> list[str]:
    def points(own: list[Lap]) -> int:
        return sum(len(lap.logits) for lap in own)

    def rate(own: list[Lap]) -> float:
        return points(own) / sum(lap.cost(threads) for lap in own)

    own = laps[name]
    tokens = sum(lap.tokens for lap in own) / points(own)
    decoding = sum(lap.decode_seconds or 0 for lap in own) / sum(lap.seconds for lap in own)
    return [
        label,
        f"{points(own):,}",
        f"{rate(own):.2f}",
        f"{rate(laps['shared']) / rate(own):.2f}×",
        f"{tokens:.2f}",
        f"{tokens / floor:.3f}",
        f"{drift:.2g}",
        f"{1 - decoding:.1%}" if decoding else "n/a",
        f"{peak / 1e6:,.0f}",
    ]


def main() -> None:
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
    parser.add_argument("--columns", type=int, help="and only this many points of each row")
    parser.add_argument(
        "--slots", type=int, nargs="+", default=[1, 8, 16, 32, 64], help="the server's, to try"
    )
    parser.add_argument(
        "--against", nargs="*", choices=OTHERS, default=OTHERS, help="besides plain"
    )
    parser.add_argument(
        "--server",
        dest="servers",
        action="append",
        default=[],
        metavar="PATH",
        help="a further llama-server, such as a fork's; may be repeated",
    )
    options = vars(parser.parse_args())
    own = {name: options.pop(name) for name in ("rounds", "rows", "columns", "slots", "servers")}
    if absent := [program for program in own["servers"] if not shutil.which(program)]:
        sys.exit(f"Error: {absent[0]} is not a program; give the path of a llama-server")
    against = list(options.pop("against"))
    if "server" in against and not shutil.which("llama-server"):
        print("llama-server is not on the PATH, so it is left out.", file=sys.stderr)
        against.remove("server")
    try:
        print(as_markdown(measure(RunOptions.of(options), against, **own)), end="\n\n", flush=True)
    except LandwaterError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
