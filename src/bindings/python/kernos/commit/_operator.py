"""COMMIT's matrix, for its own solvers, SciPy's and yours."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse.linalg import LinearOperator

from .. import _core
from .._arrays import Array, as_array, export, holds, on_host, output
from .._options import takes_options


class Trace(NamedTuple):
    """One solve: the objective and the step after each iteration, and the option that ended it."""

    objective: Array
    step: Array
    products: int
    stop: str

    @property
    def converged(self) -> bool:
        """Whether it has reached the optimum, which none of FISTA's tests shows."""
        return self.stop in ("tol_grad", "precision")


class Trial(NamedTuple):
    """A lambda that was tried, and the error of its debiased fit in the held-out signal."""

    lambda_: float
    rmse: float
    streamlines_alive: int


class Solution(NamedTuple):
    """The outcome for one lambda. `unpenalised` is the fit behind adaptive weights.

    If lambda was chosen, `trials` has those that were tried, and `pruned_ec` and `pruned_iso` have
    the indices into `d_perp` and `d_iso` of the compartments that only fitted noise. `noise_sigma`
    is that of the noise floor which the fit allowed for, or 0.
    """

    objective: float
    lambda_: float
    lambda_max: float
    group_weights: Array
    trace: Trace
    unpenalised: Trace | None
    debiased: Trace | None
    trials: tuple[Trial, ...] = ()
    noise_sigma: float = 0.0
    pruned_ec: tuple[int, ...] = ()
    pruned_iso: tuple[int, ...] = ()

    @property
    def converged(self) -> bool:
        """Whether each of its solves has reached its optimum."""
        traces = self.trace, self.unpenalised, self.debiased
        return all(trace.converged for trace in traces if trace is not None)


class Progress(NamedTuple):
    """Where a solve stands. During the call, `state()` returns what `resume` takes."""

    solve: int
    iteration: int
    objective: float
    state: Callable[[], list[Any]]


Watcher = Callable[[Progress], object] | None


def with_fields(progress: Watcher) -> Any:
    """The library calls it with the fields of a Progress."""
    return (lambda *fields: progress(Progress(*fields))) if callable(progress) else progress


def solution_of(row: Any) -> Solution:
    traces = [None if trace is None else Trace(*trace) for trace in row[4:7]]
    trials = tuple(map(Trial._make, row[7]))
    return Solution._make([*row[:4], *traces, trials, row[8], *map(tuple, row[9:])])


def numbers_of(given: Array, name: str) -> Array:
    """Adjacent float64 on the host."""
    return None if given is None else np.ascontiguousarray(on_host(as_array(given, name)), "f8")


def name_lambda(options: dict[str, Any]) -> bool:
    """Give `lambda_` the library's name, and say whether it is a list, with a result for each."""
    if "lambda_" in options:
        options["lambda"] = options.pop("lambda_")
    if isinstance(options.get("lambda"), str) and options.pop("lambda") != "auto":
        raise _core.OptionTypeError("lambda_ is a text; expected 'auto', a number or a list")
    return np.ndim(np.asarray(options.get("lambda"))) > 0 and len(options["lambda"]) > 0


class Operator(LinearOperator):  # type: ignore[misc]
    """The matrix of segments and response tables, which lives where those arrays are.

    Row v * samples + s is sample s of voxel v. The columns are IC (table, streamline), then EC
    (table, entry), then ISO (table, entry). The lists ic_streamline, ic_voxel, ic_direction and
    ic_length have an item for each segment, and ec_voxel, ec_direction and iso_voxel for each
    entry. ic_tables and ec_tables are (tables, directions, samples), and iso_tables (tables,
    samples). position (voxels, 3) speeds up a large operator.
    """

    def __init__(self, streamlines: int, voxels: int, **arrays: Array) -> None:
        if unknown := arrays.keys() - _core.operator_arrays:
            raise TypeError(f"Operator takes {_core.operator_arrays}, not {sorted(unknown)}")
        given = {name: export(as_array(a, name)) for name, a in arrays.items() if a is not None}
        self._wrap(_core.make_operator(streamlines, voxels, **given))

    def _wrap(self, matrix: Any) -> Self:
        self._matrix = matrix
        super().__init__(np.dtype("float64"), matrix.shape)
        return self

    def apply(self, x: Array, *, out: Array = None) -> Array:
        """Return A x, in float32 if x is, and else in float64. A host x is copied to a GPU."""
        return self._multiply(as_array(x, "x"), False, out)

    def apply_transpose(self, y: Array, *, out: Array = None) -> Array:
        """Return A' y, in the type and the place that `apply` would choose."""
        return self._multiply(as_array(y, "y"), True, out)

    @takes_options("solver")
    def solve(
        self,
        y: Array,
        confidence: Array = None,
        *,
        x0: Array = None,
        progress: Watcher = None,
        resume: list[Any] | None = None,
        **options: Any,
    ) -> tuple[Array, Any]:
        """Minimise sum(confidence (A x - y)^2) / 2 plus the penalties, starting from `x0`.

        Returns x and its Solution; or with a list as `lambda_`, a row of x and a Solution for each.
        `progress` gets a Progress between iterations, and `resume` goes on from its state.
        """
        y, sweeps = as_array(y, "y"), name_lambda(options)
        shape = [len(options["lambda"]), self.shape[1]] if sweeps else [self.shape[1]]
        x, _ = output(None, y, shape, "float64")
        weights = None if confidence is None else export(as_array(confidence, "confidence"))
        rows = self._matrix.solve(
            options,
            y=export(y),
            confidence=weights,
            x0=numbers_of(x0, "x0"),
            out=export(x),
            progress=with_fields(progress),
            resume=resume,
        )
        solutions = [solution_of(row) for row in rows]
        return x, solutions if sweeps else solutions[0]

    def _multiply(self, vector: Array, transposed: bool, out: Array = None) -> Array:
        dtype = "float32" if holds(vector, "float32") else "float64"
        product, filled = output(out, vector, (self.shape[transposed],), dtype)
        self._matrix.apply(transposed, vector=export(vector), out=export(filled))
        return product

    def _matvec(self, x: Array) -> Array:
        return self.apply(np.ravel(x))

    def _rmatvec(self, y: Array) -> Array:
        return self.apply_transpose(np.ravel(y))
