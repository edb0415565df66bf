"""Running the command as a user does, in this process or in one of its own."""

import json
import resource
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    def ok(self):
        assert self.code == 0, self.out + self.err
        return self

    def refused(self, *words, code=2):
        """The last line of stderr is the one error, and holds `words`."""
        assert self.code == code, self.out + self.err
        last = self.err.strip().splitlines()[-1]
        assert last.startswith("Error: ") and "Traceback" not in self.err, self.err
        assert all(word in last for word in words), last


def start(*arguments, **options):
    command = [sys.executable, "-m", "landwater", *map(str, arguments)]
    # A shell's background job ignores Ctrl-C, and so would its children.
    options.setdefault("preexec_fn", lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def finish(process):
    out, err = process.communicate(timeout=120)
    return Result(process.returncode, out, err)


def wait_for_rows(run, process, count=10):
    answers, deadline = run / "answers.csv", time.monotonic() + 120
    while not (answers.exists() and answers.read_text().count("\n") > count):
        assert process.poll() is None and time.monotonic() < deadline, finish(process).err
        time.sleep(0.005)


@contextmanager
def files_up_to(size):
    """As on a full disk, a write past `size` bytes fails."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as held:
        return held.getsockname()[1]


def record(run):
    return json.loads((run / "run.json").read_text())


def answers(run):
    return (run / "answers.csv").read_bytes()
