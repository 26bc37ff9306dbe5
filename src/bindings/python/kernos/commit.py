"""COMMIT's matrix, for SciPy's solvers and your own; see docs/commit.md."""

import numpy as np
from scipy.sparse.linalg import LinearOperator

from . import _core
from ._arrays import Array, as_array, beside, empty, export, is_on_gpu, on_host

__all__ = ["Operator"]


class Operator(LinearOperator):  # type: ignore[misc]
    """The matrix of segments and response tables, which lives where those arrays are.

    Row v * samples + s is sample s of voxel v. The columns are IC (table, streamline), then EC
    (table, entry), then ISO (table, entry). The lists have an item for each segment or entry. The
    tables are (tables, directions, samples), and ISO's (tables, samples).
    """

    def __init__(
        self,
        streamlines: int,
        voxels: int,
        *,
        ic_streamline: Array = None,
        ic_voxel: Array = None,
        ic_direction: Array = None,
        ic_length: Array = None,
        ic_tables: Array = None,
        ec_voxel: Array = None,
        ec_direction: Array = None,
        ec_tables: Array = None,
        iso_voxel: Array = None,
        iso_tables: Array = None,
        position: Array = None,
    ) -> None:
        given = {
            "ic_streamline": ic_streamline,
            "ic_voxel": ic_voxel,
            "ic_direction": ic_direction,
            "ic_length": ic_length,
            "ic_tables": ic_tables,
            "ec_voxel": ec_voxel,
            "ec_direction": ec_direction,
            "ec_tables": ec_tables,
            "iso_voxel": iso_voxel,
            "iso_tables": iso_tables,
            "position": position,
        }
        arrays = {name: as_array(a, name) for name, a in given.items() if a is not None}
        exported = {name: export(array) for name, array in arrays.items()}
        self._matrix = _core.Operator(streamlines=streamlines, voxels=voxels, **exported)
        self._gpu = next((empty(a, [0], "uint8") for a in arrays.values() if is_on_gpu(a)), None)
        super().__init__(np.dtype("float64"), self._matrix.shape)

    def apply(self, x: Array) -> Array:
        """A x, in float32 if x is, and else in float64. x must be where the operator is."""
        return self._multiply(as_array(x, "x"), transposed=False)

    def apply_transpose(self, y: Array) -> Array:
        """A' y, in the same way."""
        return self._multiply(as_array(y, "y"), transposed=True)

    def _multiply(self, vector: Array, transposed: bool) -> Array:
        dtype = "float32" if str(vector.dtype).endswith("float32") else "float64"
        product = empty(vector, [self.shape[transposed]], dtype)
        self._matrix.apply(transposed, vector=export(vector), product=export(product))
        return product

    def _for_scipy(self, vector: Array, transposed: bool) -> Array:
        vector = as_array(vector, "x").reshape(-1)
        return on_host(self._multiply(beside(self._gpu, vector), transposed))

    def _matvec(self, x: Array) -> Array:
        return self._for_scipy(x, transposed=False)

    def _rmatvec(self, y: Array) -> Array:
        return self._for_scipy(y, transposed=True)
