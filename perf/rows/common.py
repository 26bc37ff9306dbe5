"""What the rows share."""

import importlib
import os
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
REFERENCE_DATA = Path(
    os.environ.get("KERNOS_REFERENCE_DATA", Path(__file__).parents[3] / "shared" / "data")
)
LONG_SECONDS, CALLS = 2, 5
# Whether even a long first call goes untimed. On a GPU it may be mostly compiling.
ALWAYS_WARM = False


@dataclass(frozen=True)
class Setting:
    """A row, and where it runs."""

    row: str
    backend: str
    threads: int
    programs: Path

    @property
    def gpu(self) -> bool:
        return self.backend in ("cuda", "hip")

    @property
    def place(self) -> str:
        return self.backend if self.gpu else f"{self.threads}-core" + "s" * (self.threads > 1)

    @property
    def pinned(self) -> dict[str, str]:
        """The environment in which Kernos runs."""
        return {**os.environ, "OMP_PROC_BIND": "spread", "OMP_PLACES": "threads"}

    def wait(self) -> None:
        """For the GPU's kernels."""
        if self.gpu:
            importlib.import_module("cupy").cuda.Device().synchronize()

    @property
    def one_core(self) -> bool:
        return not self.gpu and self.threads == 1


Peer = Callable[[Path, Setting], float | None]
"""Gives its seconds on a case's folder, after checking Kernos's result against its own.

None says that it cannot do the case.
"""


def timed(call: Callable[[], Any], finish: Callable[[], Any] = lambda: None) -> tuple[float, Any]:
    """The median of CALLS or more calls after a first, or one call if that takes long."""
    times: list[float] = []
    while len(times) <= ALWAYS_WARM or (
        times[ALWAYS_WARM] < LONG_SECONDS and (len(times) <= CALLS or sum(times[1:]) < 0.02 * CALLS)
    ):
        start = time.perf_counter()
        result = call()
        finish()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:] or times), result


def agree(condition: object, what: str) -> None:
    if not condition:
        raise SystemExit(f"Kernos and its peer disagree: {what}")


def save_input(folder: Path, arrays: dict[str, Array], **attributes: int) -> None:
    folder.mkdir(exist_ok=True)
    with h5py.File(folder / "input.h5", "w") as file:
        for name, array in arrays.items():
            if np.isfortran(array):
                file.attrs[f"{name}_transposed"] = 1
            file[name] = array.T if np.isfortran(array) else array
        file.attrs.update(attributes)


def read(file: Path, name: str) -> Array:
    with h5py.File(file) as opened:
        values: Array = opened[name][...]
        return values.T if f"{name}_transposed" in opened.attrs else values


def given(folder: Path, name: str) -> Array:
    return read(folder / "input.h5", name)


def attribute(folder: Path, name: str, default: int | None = None) -> Any:  # noqa: ANN401
    with h5py.File(folder / "input.h5") as file:
        return int(file.attrs[name]) if name in file.attrs else default


def placed(folder: Path, name: str, setting: Setting) -> Any:  # noqa: ANN401
    """An input where the back end wants it."""
    return importlib.import_module("cupy" if setting.gpu else "numpy").asarray(given(folder, name))


def ours(folder: Path) -> Array:
    return read(folder / "result.h5", "result")
