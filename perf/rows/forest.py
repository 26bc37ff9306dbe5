"""F1: 32 full trees on make_classification, 500,000 x 54 in 7 classes."""

from pathlib import Path
from typing import Any

import numpy as np

from .common import Peer, Setting, agree, given, ours, save_input, timed

ROWS, TREES = 500_000, 32


def prepare(work: Path, setting: Setting) -> None:
    from sklearn.datasets import make_classification

    x, y = make_classification(ROWS + 100_000, 54, n_informative=20, n_classes=7, random_state=0)
    x, y = x.astype(np.float32), y.astype(np.int32)
    arrays = {"X_train": x[:ROWS], "y_train": y[:ROWS], "X_test": x[ROWS:], "y_test": y[ROWS:]}
    save_input(work / "F1", arrays, trees=TREES)


def fit(folder: Path, forest: Any) -> float:  # noqa: ANN401
    x, y, truth = (given(folder, name) for name in ("X_train", "y_train", "y_test"))
    seconds, _ = timed(lambda: forest.fit(x, y))
    own, theirs = (ours(folder) == truth).mean(), forest.score(given(folder, "X_test"), truth)
    print(f"F1 accuracy: Kernos {own:.4f}; peer {theirs:.4f} with {forest.n_estimators} trees")
    agree(own >= theirs - 0.005, "accuracy")
    return seconds * TREES / int(forest.n_estimators)


def scikit_learn(folder: Path, setting: Setting) -> float:
    """On few cores it grows two trees for each, and the time is scaled."""
    from sklearn.ensemble import RandomForestClassifier

    trees = min(TREES, 2 * setting.threads)
    return fit(folder, RandomForestClassifier(trees, n_jobs=setting.threads, random_state=0))


def onedal(folder: Path, setting: Setting) -> float:
    from sklearnex.ensemble import RandomForestClassifier

    return fit(folder, RandomForestClassifier(TREES, n_jobs=setting.threads, random_state=0))


def peers(setting: Setting) -> dict[str, Peer]:
    return {"scikit-learn": scikit_learn, **({} if setting.gpu else {"oneDAL": onedal})}
