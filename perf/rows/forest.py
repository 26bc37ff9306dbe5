"""F1 to F3: binned and exact fits, and prediction. F4: regression. F5: a wide table."""

import subprocess
from functools import cache
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from .common import Array, Peer, Setting, agree, attribute, given, ours, save_input, timed

TOLERANCE = {"F1": 0.005, "F2": 0.005, "F4": 0.005, "F5": 0.05}


@cache
def seven_classes(rows: int = 600_000) -> tuple[Array, Array]:
    from sklearn.datasets import make_classification

    x, y = make_classification(rows, 54, n_informative=20, n_classes=7, random_state=0)
    return x, y.astype(np.int32)


def save_table(folder: Path, x: Array, y: Array, rows: int, trees: int) -> None:
    x = x.astype(np.float32)
    arrays = {"X_train": x[:rows], "y_train": y[:rows], "X_test": x[rows:], "y_test": y[rows:]}
    save_input(folder, arrays, trees=trees, exact=int(folder.name == "F2"))


def prepare(work: Path, setting: Setting) -> None:
    from sklearn.datasets import make_classification, make_friedman1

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


def fit(folder: Path, setting: Setting, library: Any, trees: int) -> float:  # noqa: ANN401
    """The time for `trees` is scaled to the case's number."""
    from sklearn.metrics import accuracy_score, r2_score

    regression = setting.row == "F4"
    kind = library.RandomForestRegressor if regression else library.RandomForestClassifier
    forest = kind(trees, n_jobs=setting.threads, random_state=0)
    x, y, truth = (given(folder, name) for name in ("X_train", "y_train", "y_test"))
    seconds, _ = timed(lambda: forest.fit(x, y))
    own = (r2_score if regression else accuracy_score)(truth, ours(folder))
    theirs = forest.score(given(folder, "X_test"), truth)
    print(f"{setting.row} score: Kernos {own:.4f}; peer {theirs:.4f} with {trees} trees")
    agree(own >= theirs - TOLERANCE[setting.row], "score")
    return seconds * int(attribute(folder, "trees")) / trees


def scikit_learn_fit(folder: Path, setting: Setting) -> float:
    """Of the large tables it grows two trees for each core."""
    from sklearn import ensemble

    trees = attribute(folder, "trees")
    few = min(trees, 2 * setting.threads)
    return fit(folder, setting, ensemble, trees if setting.row == "F5" else few)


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
    forest.fit(*(given(folder, name)[:1000] for name in ("X_train", "y_train"))).estimators_ = trees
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
    with_onedal = setting.row == "F1" and not setting.gpu
    return {"scikit-learn": scikit_learn_fit, **({"oneDAL": onedal_fit} if with_onedal else {})}
