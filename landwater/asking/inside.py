"""Read inside the model while it answers: each layer's answer, and the experts that it chose."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from os.path import commonprefix
from typing import Any

import numpy as np

from landwater.asking.base import EXAMPLE
from landwater.asking.prompts import Prompter
from landwater.backends.base import Backend, Output, Request, Step, Steps
from landwater.backends.tokenizer import Tokenizer, Tokens
from landwater.base.options import RunOptions
from landwater.errors import InputError
from landwater.geo.grid import Point
from landwater.readouts.base import Readout, Reply, Row
from landwater.store.record import EXPERTS, LAYERS, Record, Routers

_SAME_LOGITS = 1e-3  # More than float rounding moves them.


def _unreadable(model: Tokenizer, option: str) -> InputError:
    return InputError(
        f"cannot read the {option} of {model.name} ({model.architecture}): its back end does not "
        f"expose them for this architecture; drop --{option}"
    )


def refuse_unsuited(options: RunOptions, readout: Readout) -> None:
    """Raise if --layers or --experts has no single meaning for this run."""
    if readout.question.wordings:
        options.refuse(["layers", "experts"], "reads one wording, and this run has several")
    if options.layers and readout.request not in ("first tokens", "whole answers"):
        raise InputError(
            "--layers compares the probabilities of fixed answers, and this run's answers are "
            "written out; use a readout with fixed answers, such as whole or bands"
        )
    if options.experts and options.think and (options.samples or 1) > 1:
        raise InputError(
            "--experts stores one routing a point, but it differs between thoughts; drop --samples"
        )


def describe_inside(backend: Backend, record: Record, options: RunOptions) -> dict[str, Any]:
    """Find the record's `layers` and `experts` by decoding one prompt, or raise."""
    model = backend.tokenizer
    count = int(model.metadata(f"{model.architecture}.expert_count") or 0)
    if options.experts and count < 2:
        raise InputError(
            f"--experts needs a mixture of experts, and {record.model.name} is a dense model; "
            "drop it, or use a model such as granite-3.1-1b-a400m"
        )
    [(layers, routed, used)] = backend.execute([partial(_try_prompt, record.prompt.tokens)])
    if options.layers and not layers:
        raise _unreadable(model, "layers")
    if options.experts and not routed:
        raise _unreadable(model, "experts")
    return {
        "layers": layers if options.layers else None,
        "experts": Routers(layers=routed, experts=count, used=used) if options.experts else None,
    }


def _try_prompt(prompt: Tokens, backend: Backend) -> Iterator[tuple[int, tuple[int, ...], int]]:
    """Yield how many layers have a lens, those that have a router, and the experts it picks."""

    def steps() -> Steps[tuple[int, tuple[int, ...], int]]:
        logits, _, activations, head, experts = yield Step(prompt[-2:])
        layers, experts = 0, experts or {}
        if head and activations is not None:
            some = tuple(range(0, len(logits), len(logits) // 32 + 1))
            lens, expected = head(activations, some)[-1], logits[list(some)]
            is_right = np.allclose(lens, expected, _SAME_LOGITS, _SAME_LOGITS, equal_nan=True)
            layers = len(activations) * is_right
        return layers, tuple(sorted(experts)), max(map(len, experts.values()), default=0)

    request = Request(steps(), activations=True)
    list(backend.run([request], backend.compute.engine))
    yield request.take_result()


class InsideReader:
    """Finds the experts that a record asks for, and the token of a prompt at which to read them."""

    def __init__(self, prompter: Prompter, record: Record) -> None:
        self._prompter, self._model, self._record = prompter, prompter.model, record

    def experts(self, output: Output) -> np.ndarray:
        """The chosen experts, as (layer, rank)."""
        routers, chosen = self._record.experts, output.experts or {}
        if not routers or tuple(sorted(chosen)) != routers.layers:
            raise _unreadable(self._model, "experts")
        return np.stack([chosen[layer] for layer in routers.layers])

    @cached_property
    def _after_coordinate(self) -> str:
        """The text that ends all prompts. Zero has no compass letter, so these two end unalike."""
        messages = map(self._record.question.message_at, (EXAMPLE, Point(0, 0)))
        backwards = [self._model.text(self._prompter.tokens(m))[::-1] for m in messages]
        return commonprefix(backwards)[::-1]  # noqa: RUF071

    def up_to_coordinate(self, prompt: Tokens) -> Tokens:
        """The prompt up to the token that holds the last character of its last coordinate."""
        tail = self._after_coordinate
        for end in range(len(prompt), 0, -1):
            if (text := self._model.text(prompt[end - 1 :])) != tail and text.endswith(tail):
                return prompt[:end]
        raise InputError(
            "--experts cannot find where the coordinates end in this prompt; reword the question"
        )


def rows_with_arrays(
    record: Record, readout: Readout, replies: Sequence[Sequence[Reply]]
) -> list[Row]:
    """Make the readout's row for each point, with the point's part of each of the run's arrays."""
    rows = readout.rows(replies)
    for row, samples in zip(rows, replies, strict=True):
        if record.experts:
            row[EXPERTS] = np.stack(samples[0].experts)
        if record.layers:
            layers = zip(*(reply.layers for reply in samples), strict=True)
            by_layer = readout.rows([list(map(Reply, layer)) for layer in layers])
            row[LAYERS] = np.array([[r[c] for c in readout.numbers] for r in by_layer])
    return rows
