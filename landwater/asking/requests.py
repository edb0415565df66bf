"""What a readout can request after a prompt: log-probabilities, a number, or replies in text."""

import math
import random
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from landwater.backends.base import Exponentiate, Step, Steps
from landwater.backends.sampler import draw, not_finite, top_token
from landwater.backends.tokenizer import Tokenizer, Tokens
from landwater.base.portable_math import exp, log, log_sum_exp
from landwater.base.settings import Sampling
from landwater.errors import LandwaterError
from landwater.readouts.base import Reply

HEIGHT_TOKENS, NUMBER_TOKENS, REPLY_TOKENS = 13, 31, 64  # The most tokens in each.
# The beginnings of a height in metres and of any other number, with every digit as 0.
_HEIGHT = re.compile(r" ?[-+−]?(0{1,3},0{0,2}|(0{1,3},000|0{1,6})(\.0{0,3})?)?")
_ANY_NUMBER = re.compile(
    r" ?[-+−]?(0{1,3}(,000){0,3},0{0,2}|(0{1,3}(,000){1,4}|0{1,15})(\.0{0,9})?)?"
)
_DIGITS_AS_ZERO = str.maketrans("123456789", "000000000")


def _log_total(logits: np.ndarray, exponentiate: Exponentiate) -> float:
    """The log-sum-exp of the logits, in the back end's arithmetic."""
    peak = logits[top_token(logits)]
    return float(peak) + float(log(exponentiate(logits - peak)))


@lru_cache(maxsize=8)
def _branches(answers: tuple[Tokens, ...]) -> list[tuple[Tokens, Tokens]]:
    """Each proper prefix of an answer, depth first, with the tokens that can follow it."""
    following: dict[Tokens, set[int]] = {}
    for answer in answers:
        for length, token in enumerate(answer):
            following.setdefault(answer[:length], set()).add(token)
    return [(start, tuple(sorted(following[start]))) for start in sorted(following)]


def score_answers(
    model: Tokenizer,
    answers: tuple[Tokens, ...],
    prompt: Tokens,
    keep_top: int = 0,
    *,
    by_layer: bool = False,
) -> Steps[list[Reply]]:
    """Find each answer's log-probability, walking their prefix tree a token at a time.

    An answer that begins another, as Guinea does Guinea-Bissau, leaves out that one's share.
    The reply also lists the `keep_top` likeliest first tokens. With `by_layer`, it has each
    layer's shares among the answers, scaled to the probability that the model gives them in all.
    """
    # Tree 0 has the model's log-probabilities, and tree n those of layer n, before the last.
    trees: defaultdict[int, dict[Tokens, float]] = defaultdict(lambda: {(): 0.0})
    branches = _branches(answers)
    for start, following in branches:
        logits, exponentiate, activations, head, _ = yield Step(prompt, start)
        grow = partial(_grow, start, following, start in answers, exponentiate)
        total = grow(trees[0], logits)
        if by_layer:
            if head is None or activations is None:
                raise LandwaterError(f"the layers of {model.name} cannot be read; drop --layers")
            # Answers of one token need only their rows of the head, which is far quicker.
            if len(branches) == 1:
                for layer, values in enumerate(head(activations[:-1], following).tolist(), 1):
                    trees[layer] = dict(zip(zip(following), values, strict=True))
            else:
                earlier_trees = (trees[layer] for layer in range(1, len(activations)))
                list(map(grow, earlier_trees, head(activations[:-1], None)))
        if not start:
            top = model.piece(top_token(logits))
            best = np.argsort(-logits, kind="stable")[:keep_top].tolist() if keep_top else []
            likeliest = [(model.piece(t), math.exp(float(logits[t]) - total)) for t in best]
    logp, *earlier = ([tree[answer] for answer in answers] for tree in trees.values())
    layers = [*_with_mass_of(logp, earlier), logp] if by_layer else ()
    return [Reply(logp, top, likeliest=likeliest, layers=layers)]


def _grow(
    start: Tokens,
    following: Tokens,
    is_answer: bool,
    exponentiate: Exponentiate,
    logp: dict[Tokens, float],
    logits: np.ndarray,
) -> float:
    """Add to `logp` the tokens that follow `start`, and return the logits' log-sum-exp."""
    total = _log_total(logits, exponentiate)
    for token in following:
        if not math.isfinite(logit := float(logits[token])):
            raise not_finite(logit)
        logp[*start, token] = logp[start] + (logit - total)
    if is_answer:
        ending = _log_total(np.delete(logits, following), exponentiate)
        logp[start] = logp[start] + ending - total
    return total


def _with_mass_of(logp: list[float], others: list[list[float]]) -> list[list[float]]:
    """Shift each of `others`, so that its probabilities add up to those of `logp`."""
    if not np.isfinite(values := np.array([logp, *others])).all():
        raise not_finite(values.sum())
    mass = log_sum_exp(values)
    return (values + (mass[0] - mass)[:, None])[1:].tolist()


class NumberGrammar:
    """Which tokens keep a text on its way to a signed number such as `-1,250.5`."""

    def __init__(self, model: Tokenizer, *, height: bool) -> None:
        self.model, self._partial = model, _HEIGHT if height else _ANY_NUMBER
        self.longest = HEIGHT_TOKENS if height else NUMBER_TOKENS
        numeric = re.compile(r"[-+− .,0-9]+")
        self._shapes = {
            token: piece.translate(_DIGITS_AS_ZERO)
            for token in range(model.n_vocab)
            if numeric.fullmatch(piece := model.piece(token))
        }
        self._allowed: dict[str, np.ndarray] = {}

    def allowed_after(self, text: str) -> np.ndarray:
        shape = text.translate(_DIGITS_AS_ZERO)
        if shape not in self._allowed:
            fits = [t for t, end in self._shapes.items() if self._partial.fullmatch(shape + end)]
            self._allowed[shape] = np.array(fits, dtype=int)
        return self._allowed[shape]


def write_number(
    grammar: NumberGrammar, sampling: Sampling | None, prompt: Tokens, seed: str | None
) -> Steps[list[Reply]]:
    """Write a number: greedily, or with a `seed` as `sampling` says or else at temperature 1.

    Until the first digit the model must pick a token that leads to one. After it, any token that
    does not continue the number ends it. Allowing only the end-of-turn token there would push a
    model that wants to write `120 m` into writing `1200`.
    """
    model, text, written = grammar.model, "", Tokens()
    while len(allowed := grammar.allowed_after(text)):
        logits, exponentiate, *_ = yield Step(prompt, written)
        logp = logits[allowed].astype(np.float64) - _log_total(logits, exponentiate)
        if not written:
            top, logp_start = model.piece(top_token(logits)), float(log_sum_exp(logp))
        may_end = any(map(str.isdigit, text))
        if seed is None:
            token = top_token(logits) if may_end else int(allowed[logp.argmax()])
        elif sampling:
            some = logits if may_end else logits[allowed]
            [pick] = draw(some, sampling, [f"{seed} {text}"], exponentiate)
            token = pick if may_end else int(allowed[pick])
        else:
            cumulative = exp(logp if may_end else logp - log_sum_exp(logp)).cumsum()
            share = random.Random(f"{seed} {text}").random()
            pick = int(np.searchsorted(cumulative, share if may_end else share * cumulative[-1]))
            token = int(allowed[pick]) if pick < len(allowed) else -1
        if token not in allowed:
            break
        text, written = text + model.piece(token), (*written, token)
    return [Reply([logp_start], top, text)]


def write_replies(
    model: Tokenizer, sampling: Sampling, prompt: Tokens, seeds: Sequence[str], *, one_line: bool
) -> Steps[list[Reply]]:
    """Write a reply for each seed. Replies that begin alike are decoded once, as a tree.

    A reply ends with the model's turn. A base model has no turns, so it gets `one_line`.
    """
    texts, unfinished = [], [(Tokens(), seeds)]
    while unfinished:
        start, seeds = unfinished.pop()
        logits, exponentiate, *_ = yield Step(prompt, start)
        drawn = draw(logits, sampling, (f"{s} reply {len(start)}" for s in seeds), exponentiate)
        branches = defaultdict(list)
        for token, seed in zip(drawn, seeds, strict=True):
            branches[token].append(seed)
        for token, its_seeds in branches.items():
            turn_ends = model.ends_turn(token) or model.is_control(token)
            text = model.text(start if turn_ends else (*start, token)).lstrip()
            if one_line and "\n" in text:
                texts += [text.partition("\n")[0]] * len(its_seeds)
            elif turn_ends or len(start) + 1 == REPLY_TOKENS:
                texts += [text] * len(its_seeds)
            else:
                unfinished.append(((*start, token), its_seeds))
    return [Reply(text=text.rstrip()) for text in texts]
