"""What the experts that a point is routed to tell of its place, beside what its digits tell.

Both are turned into indicator features for a ridge regression, which is tested on whole tiles
that it was not fitted to.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from landwater.geo.grid import quadrant_of
from landwater.geo.worlds import EARTH
from landwater.scoring.bootstrap import FEWEST_TILES, number, ratio, summarise, tile_of
from landwater.scoring.joined import JoinedRun
from landwater.scoring.layers import Layer, Scale
from landwater.scoring.metrics import Metric, Scores, decimal, percent
from landwater.store.arrays import TOKENS, array_of
from landwater.store.record import EXPERTS
from landwater.truth.choose import open_land_mask
from landwater.truth.places import OCEAN, builtin_classes

TARGETS = (
    Metric("land", "Land, AUC", decimal),
    Metric("continent", "Continent, accuracy on land", percent),
    Metric("latitude", "Latitude, R²", decimal),
)
FOLDS, SHOWN = 6, 6  # `SHOWN` experts are drawn for each token.
MAX_POINTS, MAX_FEATURES = 20_000, 1000  # These bound the time and memory of a fit.
_PENALTIES = (0.3, 3, 30, 300, 3000)
_CHOSEN = Scale.of_kinds("Expert", {"Not chosen": "#f1efe8", "Chosen": "#7b57b8"})


@dataclass(frozen=True, eq=False)
class Routing:
    """The experts of a run with --experts. `world` is the task's."""

    run: JoinedRun
    world: str | None

    @cached_property
    def _sample(self) -> JoinedRun:
        if len(self.run) <= MAX_POINTS:
            return self.run
        order = np.random.RandomState(0).permutation(len(self.run))
        return self.run.keeping(np.sort(order[:MAX_POINTS]))

    @cached_property
    def _tile(self) -> np.ndarray:
        """Each sampled point's tile, numbered from 0."""
        tiles = tile_of(**self._sample.answers.centres, size_deg=self._sample.tiles.size_deg)
        return np.unique(tiles, return_inverse=True)[1]

    @cached_property
    def _chosen(self) -> dict[str, np.ndarray]:
        """For each token, the (point, choice) experts, numbered through all the layers."""
        values, index = array_of(self._sample.answers, EXPERTS)
        first = 2**15 * np.arange(values.shape[2], dtype=np.int32)[:, None]
        return {
            token: (values[index, i] + first).reshape(len(index), -1)
            for i, token in enumerate(TOKENS)
        }

    @cached_property
    def most_place_dependent(self) -> list[Scores]:
        """For each token, the experts whose use differs most between tiles of one quadrant.

        So an expert that only follows a hemisphere letter, or a last digit, does not rank. A layer
        gives only its first, since its second tends to be that one's mirror image.
        """
        record = self.run.answers.record
        assert record and record.experts
        quadrant = pd.factorize(quadrant_of(**self._sample.answers.where))[0]
        groupings = (np.zeros_like(quadrant), quadrant, 4 * self._tile + quadrant)
        ranked = []
        for token, chosen in self._chosen.items():
            experts, column = _numbered(chosen)
            overall, by_letters, by_tile = (_squared_means(column, each) for each in groupings)
            share = np.bincount(column.ravel()) / len(column)
            gain = (by_tile - by_letters).round(10)
            order = np.lexsort((-(by_letters - overall).round(10), -gain))
            order = order[share[order] < 1]
            first_of_layer = np.unique(experts[order] >> 15, return_index=True)[1]
            ranked += [
                {
                    "token": token,
                    "layer": record.experts.layers[experts[i] >> 15],
                    "expert": int(experts[i] % 2**15),
                    "share": number(share[i]),
                    "r2_quadrant": number((by_letters - overall)[i] / (share - overall)[i]),
                    "r2_tile": number((by_tile - overall)[i] / (share - overall)[i]),
                }
                for i in order[np.sort(first_of_layer)[:SHOWN]]
            ]
        return ranked

    def layers(self, run: JoinedRun) -> dict[str, Layer]:
        """A map of each of `most_place_dependent`, at the points of this run or of a part of it."""
        record, (values, index) = run.answers.record, array_of(run.answers, EXPERTS)
        assert record and record.experts
        layers = {}
        for each in self.most_place_dependent:
            token, layer, expert = each["token"], each["layer"], each["expert"]
            chosen = values[index, TOKENS.index(token), record.experts.layers.index(layer)]
            layers[f"expert-{layer}-{expert}-{token}"] = Layer(
                f"Layer {layer}, expert {expert}, at the {token}",
                (chosen == expert).any(axis=1).astype(int),
                _CHOSEN,
                meaning=f"Quadrant explains {each['r2_quadrant']:.0%}, tile {each['r2_tile']:.0%}",
            )
        return layers

    @cached_property
    def scores(self) -> Scores:
        """The `experts` of `score --json`."""
        run = self._sample
        scores = {"points": len(run), "most_place_dependent": self.most_place_dependent}
        if run.tiles.count < FEWEST_TILES:
            return scores | dict.fromkeys(["digits", *TOKENS])
        control = self._statistics(digit_features(**run.answers.where, tile_deg=run.tiles.size_deg))
        scores["digits"] = summarise(control)
        for token, chosen in self._chosen.items():
            routed = self._statistics(chosen)
            gains = {f"{key}_over_digits": routed[key] - control[key] for key in routed}
            scores[token] = summarise(routed | gains)
        return scores

    @cached_property
    def _targets(self) -> dict[str, np.ndarray]:
        """Each as (point, column). Off the Earth there is only the latitude."""
        where = self._sample.answers.where
        targets = {"latitude": where["lat"][:, None] / 90}
        if self.world != EARTH:
            return targets
        places = builtin_classes("continents")
        continents = [i for i, name in enumerate(places.names) if name != OCEAN]
        return {
            "land": open_land_mask().reader.land(**where)[:, None],
            "continent": places.classes(**where)[:, None] == continents,
        } | targets

    def _statistics(self, features: np.ndarray) -> dict[str, np.ndarray]:
        tiles, weights, true = self._sample.tiles, self._sample.weights, self._targets
        fold = np.random.RandomState(0).permutation(tiles.count)[self._tile] % FOLDS
        predicted, lat = held_out(features, true, fold), true["latitude"][:, 0]
        spread = (tiles.mean(lat**2, weights) - tiles.mean(lat, weights) ** 2).round(12)
        error = tiles.mean((predicted["latitude"][:, 0] - lat) ** 2, weights)
        statistics = {"latitude": 1 - ratio(error, spread)}
        if "land" not in true:
            return statistics
        right = predicted["continent"].argmax(axis=1) == true["continent"].argmax(axis=1)
        return {
            "land": tiles.auc(predicted["land"][:, 0], true["land"][:, 0], weights),
            "continent": tiles.mean(right, weights * true["continent"].any(axis=1)),
        } | statistics


def _numbered(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct features in order, and each one's place among them."""
    distinct = np.unique(pd.unique(features.ravel()))
    return distinct, np.searchsorted(distinct, features)


def _squared_means(column: np.ndarray, group: np.ndarray) -> np.ndarray:
    """For each feature, the mean over points of the square of its share in the point's group."""
    width, sizes = column.max() + 1, np.bincount(group)
    counts = np.bincount((group[:, None] * width + column).ravel(), minlength=len(sizes) * width)
    return (counts.reshape(-1, width) ** 2 / sizes.clip(1)[:, None]).sum(axis=0) / len(group)


def digit_features(*, lat: np.ndarray, lon: np.ndarray, tile_deg: float) -> np.ndarray:
    """Number each beginning of the latitude as written, of the longitude, and of both together.

    A beginning is the hemisphere, then the digits down to the place that divides up a tile.
    """
    places = [10.0**power for power in range(3, math.floor(math.log10(tile_deg)) - 1, -1)]

    def beginnings(degrees: np.ndarray) -> list[np.ndarray]:
        cut = (np.sign(degrees) * (1 + np.floor(np.abs(degrees) / p + 1e-9)) for p in places)
        distinct = {(codes := pd.factorize(each)[0]).max(): codes for each in cut}
        return list(({0: np.zeros(len(degrees), int)} | distinct).values())

    pairs = (a * len(lat) + b for a, b in product(beginnings(lat), beginnings(lon)))
    return np.column_stack([pd.factorize(p)[0] + i * len(lat) for i, p in enumerate(pairs)])


def held_out(
    features: np.ndarray, targets: dict[str, np.ndarray], fold: np.ndarray
) -> dict[str, np.ndarray]:
    """Predict each fold's (point, column) targets from the others, given each point's features.

    The features that vary most are used. Each target gets the penalty that predicts it best.
    """
    column = _numbered(features)[1]
    from scipy.linalg import cho_factor, cho_solve  # Too slow to import for every score.

    count = np.bincount(column.ravel())
    kept = np.argsort(-count * (len(fold) - count), kind="stable")[:MAX_FEATURES]
    place = np.full(len(count), len(kept))
    place[kept] = np.arange(len(kept))
    has = np.zeros((len(fold), len(kept) + 1), bool)
    np.put_along_axis(has, place[column], True, axis=1)
    true = np.column_stack(list(targets.values())).astype(float)
    mean, parts = true.mean(axis=0), [fold == each for each in np.unique(fold)]

    def centred(part: np.ndarray) -> np.ndarray:
        return has[part, :-1] - count[kept] / len(fold)

    sums = [((x := centred(part)).T @ x, x.T @ (true[part] - mean)) for part in parts]
    all_xx, all_xy = map(sum, zip(*sums, strict=True))
    predicted = np.empty((len(_PENALTIES), *true.shape))
    for part, (xx, xy) in zip(parts, sums, strict=True):
        x = centred(part)
        for i, penalty in enumerate(_PENALTIES):
            factor = cho_factor(all_xx - xx + penalty * np.eye(len(kept)), check_finite=False)
            predicted[i, part] = x @ cho_solve(factor, all_xy - xy, check_finite=False) + mean
    predicted = predicted.round(6)  # The last bits vary with the BLAS, and would break ties.
    ends = np.cumsum([each.shape[1] for each in targets.values()])[:-1]
    best = {}
    for (name, target), tries in zip(targets.items(), np.split(predicted, ends, 2), strict=True):
        best[name] = tries[((tries - target) ** 2).sum(axis=(1, 2)).argmin()]
    return best
