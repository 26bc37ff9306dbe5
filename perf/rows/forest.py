"""Forests.

F1 to F3  binned and exact fits, and prediction
F4, F5    regression, and a wide table
F6, F7    ten million rows of two classes, and a regression on two million (a tenth on a CPU)
F8        genotypes, and a sparse table
F9        a first prediction, which lays the forest out
"""

import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from .common import Array, Peer, Setting, agree, attribute, given, ours, placed, save_input, timed

KINDS = "normal", "genotypes", "sparse"


@cache
def seven_classes(rows: int = 600_000) -> tuple[Array, Array]:
    from sklearn.datasets import make_classification

    x, y = make_classification(rows, 54, n_informative=20, n_classes=7, random_state=0)
    return x, y.astype(np.int32)


def save_table(folder: Path, x: Array, y: Array, rows: int, trees: int, depth: int = -1) -> None:
    x = np.asarray(x, np.float32)
    arrays = {"X_train": x[:rows], "y_train": y[:rows], "X_test": x[rows:], "y_test": y[rows:]}
    save_input(folder, arrays, trees=trees, depth=depth, exact=int(folder.name == "F2"))


def table_of(
    kind: str, random: np.random.Generator, rows: int, columns: int, classes: int
) -> tuple[Array, Array]:
    """With 8 columns or more. The target is cut into equal classes, unless those are 0."""
    x = (random.standard_normal if kind == "normal" else random.random)((rows, columns), np.float32)
    if kind == "genotypes":
        x = (x < 0.09).astype("f4") + (x < 0.51)
    elif kind == "sparse":
        x = np.where(x < 0.01, 100 * x, np.float32(0))
    y = x[:, 0] * x[:, 1] + np.sin(3 * x[:, 2]) + x[:, 3 : 500 if kind == "sparse" else 8].sum(1)
    y = y + random.normal(size=rows)
    if classes > 0:
        y = np.quantile(y, np.arange(1, classes) / classes).searchsorted(y).astype(np.int32)
    return x, y


def prepare_drawn(work: Path, setting: Setting) -> None:
    random, fewer = np.random.default_rng(0), 1 if setting.gpu else 10
    cases = {
        "F6": ("normal", 10**7 // fewer, 28, 2, {"-100-trees": 100, "-8-trees": 8}, 16),
        "F7": ("normal", 2 * 10**6 // fewer, 50, 0, {"": 16}, 12),
        "F8-genotypes": ("genotypes", 750, 20_000, 2, {"": 100}, -1),
        "F8-sparse": ("sparse", 4500, 10_000, 2, {"": 100}, -1),
        "F9": ("normal", 200_000, 48, 4, {"": 8}, -1),
    }
    for name, (kind, rows, columns, classes, forests, depth) in cases.items():
        if name.startswith(setting.row):
            x, y = table_of(kind, random, rows + min(rows, 50_000), columns, classes)
            for suffix, trees in forests.items():
                save_table(work / (name + suffix), x, y, rows, trees, depth)


def prepare(work: Path, setting: Setting) -> None:
    from sklearn.datasets import make_classification, make_friedman1

    if setting.row > "F5":
        return prepare_drawn(work, setting)
    if setting.row == "F4":
        rows, trees = 200_000, 32
        x, y = make_friedman1(rows + 50_000, 20, noise=1, random_state=0)
    elif setting.row == "F5":
        rows, trees = 500, 100
        x, y = make_classification(1000, 50_000, n_informative=10, n_redundant=500, random_state=0)
    else:
        rows, trees = 500_000, 32
        x, y = seven_classes()
    save_table(work / setting.row, x, y, rows, trees)


def estimator(folder: Path, library: Any, trees: int, **options: int) -> Any:  # noqa: ANN401
    regression = given(folder, "y_train").dtype.kind == "f"
    kind = library.RandomForestRegressor if regression else library.RandomForestClassifier
    depth = attribute(folder, "depth", -1)
    return kind(trees, max_depth=None if depth < 0 else depth, random_state=0, **options)


def fit(folder: Path, setting: Setting, library: Any, trees: int) -> float:  # noqa: ANN401
    """The time for `trees` is scaled to the case's number. A sparse table is given as one."""
    from scipy.sparse import csc_array
    from sklearn.metrics import accuracy_score, r2_score

    forest = estimator(folder, library, trees, n_jobs=setting.threads)
    x, y, truth = (given(folder, name) for name in ("X_train", "y_train", "y_test"))
    table = csc_array(x) if np.count_nonzero(x) < x.size / 16 else x
    seconds, _ = timed(lambda: forest.fit(table, y))
    own = (r2_score if y.dtype.kind == "f" else accuracy_score)(truth, ours(folder))
    theirs = forest.score(given(folder, "X_test"), truth)
    print(
        f"{folder.name} score: Kernos {own:.4f}; peer {theirs:.4f} with {trees} trees",
        file=sys.stderr,
    )
    # Chance alone moves the score of a few test rows or trees.
    agree(own >= theirs - (0.005 if len(truth) >= 50_000 else 4 / len(truth) ** 0.5), "score")
    return seconds * int(attribute(folder, "trees")) / trees


def scikit_learn_fit(folder: Path, setting: Setting) -> float:
    """Of the long tables it grows two trees for each core."""
    from sklearn import ensemble

    trees, long = attribute(folder, "trees"), len(given(folder, "y_train")) > 5000
    return fit(folder, setting, ensemble, min(trees, 2 * setting.threads) if long else trees)


def from_python(folder: Path, setting: Setting) -> float:
    from kernos import ensemble

    forest = estimator(folder, ensemble, attribute(folder, "trees"))
    x, y = placed(folder, "X_train", setting), given(folder, "y_train")
    if setting.row != "F9":
        return timed(lambda: forest.fit(x, y))[0]
    forest.fit(x, y)
    x = placed(folder, "X_test", setting)
    return timed(lambda: forest.predict(x), setting.wait)[0]


def onedal_fit(folder: Path, setting: Setting) -> float:
    from sklearnex import ensemble

    return fit(folder, setting, ensemble, attribute(folder, "trees"))


def scikit_learn_trees(model: Path) -> list[Any]:
    """Kernos's trees as scikit-learn's, so that both walk the same ones."""
    from sklearn.tree import DecisionTreeClassifier
    from sklearn.tree._tree import NODE_DTYPE, Tree

    trees = []
    with h5py.File(model) as file:
        classes, columns = len(file["classes"]), int(file.attrs["n_features"])
        begin, entry_begin = file["node_begin"][...], file["entry_begin"][...]
        for i in range(len(begin) - 1):
            own, entries = slice(*begin[i : i + 2]), slice(*entry_begin[i : i + 2])
            count = int(begin[i + 1] - begin[i])
            nodes, values = np.zeros(count, NODE_DTYPE), np.zeros((count, 1, classes))
            nodes["feature"], nodes["threshold"] = file["feature"][own], file["threshold"][own]
            nodes["left_child"] = np.where(nodes["feature"] < 0, -1, np.arange(count) + 1)
            nodes["right_child"] = file["right"][own]
            sizes = np.diff(file["leaf_begin"][own.start + i : own.stop + i + 1])
            leaves = np.repeat(np.arange(count), sizes)
            values[leaves, 0, file["leaf_class"][entries]] = file["leaf_value"][entries]
            tree = DecisionTreeClassifier().fit(np.eye(classes, columns), np.arange(classes))
            tree.tree_ = Tree(columns, np.array([classes], np.intp), 1)
            state = {"max_depth": count, "node_count": count, "nodes": nodes, "values": values}
            tree.tree_.__setstate__(state)
            trees.append(tree)
    return trees


def scikit_learn_predict(folder: Path, setting: Setting) -> float:
    from sklearn.ensemble import RandomForestClassifier

    trees, x = scikit_learn_trees(folder / "model.h5"), given(folder, "X_test")
    forest = RandomForestClassifier(len(trees), n_jobs=setting.threads)
    classes = trees[0].classes_
    forest.fit(np.zeros((len(classes), x.shape[1])), classes).estimators_ = trees
    seconds, classes = timed(lambda: forest.predict(x))
    agree((classes == ours(folder)).all(), "classes")
    return seconds


def onnx_runtime_predict(folder: Path, setting: Setting) -> float:
    import onnxruntime

    model, x = folder / "model.onnx", given(folder, "X_test")
    export = ["forest", "export", str(folder / "model.h5"), "-o", str(model), "--force", "--quiet"]
    subprocess.run([str(setting.programs / "kernos"), *export], check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = setting.threads
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    seconds, shares = timed(lambda: session.run(None, {"X": x})[0])
    agree((shares.argmax(1) == ours(folder)).all(), "classes")
    return seconds


def onedal_predict(folder: Path, setting: Setting) -> float:
    """It takes no foreign forest, so it grows its own: in F3 eight for each core, scaled."""
    from sklearnex.ensemble import RandomForestClassifier

    wanted = int(attribute(folder, "trees"))
    trees = min(wanted, 8 * setting.threads) if setting.row == "F3" else wanted
    x = given(folder, "X_test")
    forest = RandomForestClassifier(trees, n_jobs=setting.threads, random_state=0)
    forest.fit(given(folder, "X_train"), given(folder, "y_train"))
    seconds, classes = timed(lambda: forest.predict(x))
    agree((classes == ours(folder)).mean() > (0.75 if setting.row == "F3" else 0.7), "classes")
    return seconds * wanted / trees


PREDICTORS: dict[str, Peer] = {
    "scikit-learn": scikit_learn_predict,
    "ONNX Runtime": onnx_runtime_predict,
    "oneDAL": onedal_predict,
}


def peers(setting: Setting) -> dict[str, Peer]:
    if setting.row == "F3":
        return {"scikit-learn": scikit_learn_predict} if setting.gpu else PREDICTORS
    if setting.row == "F9":
        return {"scikit-learn": scikit_learn_predict}
    with_onedal = setting.row == "F1" and not setting.gpu
    return {"scikit-learn": scikit_learn_fit, **({"oneDAL": onedal_fit} if with_onedal else {})}
