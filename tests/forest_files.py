"""A forest's files as docs/formats.md describes them, and other programs' reading of them."""

import csv
from itertools import pairwise
from pathlib import Path

import h5py
import numpy as np
import pytest

NODE_ARRAYS = ("feature", "threshold", "missing_left", "right")


def read_csv(name):
    with open(name, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def write_csv(name, rows):
    with open(name, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def read_trees(name):
    """Each tree's arrays, with `value` as [node, class]."""
    with h5py.File(name) as file:
        trees, entries = [], file["entry_begin"][...]
        for i, (begin, end) in enumerate(pairwise(file["node_begin"])):
            tree = {key: file[key][begin:end] for key in NODE_ARRAYS}
            own = slice(entries[i], entries[i + 1])
            sizes = np.diff(file["leaf_begin"][begin + i : end + i + 1])
            nodes = np.repeat(np.arange(end - begin), sizes)
            tree["value"] = np.zeros((end - begin, max(len(file["classes"]), 1)))
            tree["value"][nodes, file["leaf_class"][own]] = file["leaf_value"][own]
            trees.append(tree)
    return trees


def write_classifier(name, trees, n_features):
    """From such arrays."""
    leaves = [tree["value"][...] * (tree["feature"][...] < 0)[:, None] for tree in trees]
    with h5py.File(name, "w") as file:
        file.attrs.update(format="kernos forest", format_version=1, task="classification")
        file.attrs.update(n_features=n_features, first_tree=0, seed=0, trained_on_float64=0)
        file.update({key: np.concatenate([tree[key] for tree in trees]) for key in NODE_ARRAYS})
        file["classes"] = np.arange(leaves[0].shape[1])
        file["node_begin"] = np.cumsum([0, *map(len, leaves)])
        file["entry_begin"] = np.cumsum([0, *map(np.count_nonzero, leaves)])
        file["leaf_begin"] = np.concatenate([np.cumsum([0, *(v > 0).sum(1)]) for v in leaves])
        file["leaf_class"] = np.concatenate([np.nonzero(v)[1] for v in leaves])
        file["leaf_value"] = np.concatenate([v[v > 0] for v in leaves])
        file.update(gain_begin=np.zeros(len(trees) + 1, int), gain_feature=[], gain_share=[])


def content_of(name):
    """Every dataset, to compare two files bit for bit."""
    with h5py.File(name) as file:
        return {
            key: data[...].tolist() if data.dtype == object else data[...].tobytes()
            for key, data in file.items()
        }


def predict_with_onnx_runtime(name, x):
    runtime, onnx = pytest.importorskip("onnxruntime"), pytest.importorskip("onnx")
    onnx.checker.check_model(name, full_check=True)
    session = runtime.InferenceSession(name, providers=["CPUExecutionProvider"])
    return session.run(["Y"], {"X": np.asarray(x, np.float32)})[0]


def predict_with_treelite(name, x):
    treelite = pytest.importorskip("treelite")
    model = treelite.Model.deserialize(Path(name))
    return treelite.gtil.predict(model, np.asarray(x, np.float64)).reshape(len(x), -1)


READERS = {"onnx": (predict_with_onnx_runtime, 1e-6), "tl": (predict_with_treelite, 1e-14)}
"""For each extension, a reader and how closely it agrees."""
