"""The share of a run that goes to its live map, its running score and the draft map.png.

Run it in a terminal to count the colour blocks too. The share is the drawing thread's processor
time over the time asking, and so the most by which drawing can have held up decoding.
"""

import argparse
import tempfile
from pathlib import Path
from unittest.mock import patch

import landwater
from landwater.store.record import read_record
from landwater.workflows import progress


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="smollm2-135m")
    parser.add_argument("--step", type=float, default=2)
    parser.add_argument("--threads", type=int)
    options, kind = vars(parser.parse_args()), progress.Progress
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(kind, "__enter__", autospec=True, side_effect=kind.__enter__) as entered,
        patch.object(progress, "write_draft", wraps=progress.write_draft) as written,
    ):
        seconds = read_record(landwater.run(out=Path(folder, "run"), **options)).seconds
    drawing_s = entered.call_args.args[0].drawing_s
    print(
        f"{written.call_count} pictures and the text took {drawing_s:.2f} s of {seconds:.1f} s: "
        f"{drawing_s / seconds:.2%}"
    )


if __name__ == "__main__":
    main()
