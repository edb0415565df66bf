"""The fits that a linear probe is set beside: spelling alone, and a small neural network.

Each tunes itself on the training places marked `tuning`, and returns predicted targets.
"""

import copy
from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPRegressor

_SPELLING_ALPHAS = np.logspace(-1, 3, 13)
_MLP_UNITS, _MLP_BATCH, _MLP_EPOCHS, _MLP_PATIENCE = 256, 256, 100, 5
_MLP_ALPHAS = (1, 10)


def by_spelling(
    train: Sequence[str], targets: np.ndarray, tuning: np.ndarray, test: Sequence[str]
) -> np.ndarray:
    """Ridge regression on a name's runs of one to four characters. No model is involved."""
    grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 4), lowercase=False)
    x = grams.fit_transform(train)

    def error(alpha: float) -> float:
        fit = Ridge(alpha).fit(x[~tuning], targets[~tuning])
        return np.mean((fit.predict(x[tuning]) - targets[tuning]) ** 2)

    return Ridge(min(_SPELLING_ALPHAS, key=error)).fit(x, targets).predict(grams.transform(test))


def by_mlp(
    train: np.ndarray, targets: np.ndarray, tuning: np.ndarray, test: np.ndarray, seed: int
) -> np.ndarray:
    """One hidden layer of ReLUs, stopped early. `train` is standardized in place."""
    centre = train.mean(axis=0, dtype=float).astype(np.float32)
    train -= centre
    spread = np.sqrt(np.einsum("ij,ij->j", train, train) / len(train)) + 1e-12
    train /= spread
    random, held = np.random.RandomState(seed), train[tuning]
    targets = targets.astype(np.float32)
    best, best_error = MLPRegressor(), np.inf
    for alpha in _MLP_ALPHAS:
        network = MLPRegressor(hidden_layer_sizes=_MLP_UNITS, alpha=alpha, random_state=seed)
        errors: list[float] = []
        for epoch in range(_MLP_EPOCHS):
            order = random.permutation(np.flatnonzero(~tuning))
            for batch in np.array_split(order, -(-len(order) // _MLP_BATCH)):
                network.set_params(batch_size=len(batch)).partial_fit(train[batch], targets[batch])
            errors.append(np.mean((network.predict(held) - targets[tuning]) ** 2))
            if errors[-1] < best_error:
                best, best_error = copy.deepcopy(network), errors[-1]
            if epoch - np.argmin(errors) >= _MLP_PATIENCE:
                break
    return best.predict((test - centre) / spread)
