"""From a scan and a tractogram to weights and maps."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .. import _core
from .._arrays import Array
from .._options import files, is_path, take_options, takes_options
from ._inputs import (
    batches_of,
    grid_of,
    groups_of,
    image_of,
    list_of,
    on_grid,
    one_volume,
    scheme_of,
)
from ._operator import (
    Operator,
    Solution,
    Watcher,
    name_lambda,
    numbers_of,
    solution_of,
    with_fields,
)

BLOCKS = ("ic", "ec", "iso")


@dataclass(eq=False)
class Fit:
    """A solution in the image's units.

    `weights` has one for each streamline, 0 if it was dropped, and `coefficients` is (tables,
    streamlines). `maps` are (x, y, z) arrays under COMMIT's names, which `affine` places. `x` is
    the solution in the operator's columns. With groups, `group_labels` has each one's label or its
    two regions, and `group_sums` its weight. With a parcellation, `assignments` has each
    streamline's two regions. A weight times `voxel_volume` is a cross-section in mm^2, and
    `bad_voxels` were left out for want of a usable signal.
    """

    weights: Array
    coefficients: Array
    maps: dict[str, Array]
    affine: Array
    x: Array
    solution: Solution
    group_labels: Array = None
    group_sums: Array = None
    assignments: Array = None
    regions: int = 0
    voxel_volume: float = 1.0
    bad_voxels: int = 0

    @property
    def weights_mm2(self) -> Array:
        """The weights as cross-sections, in mm^2."""
        return self.weights * self.voxel_volume

    @property
    def connectome_mm2(self) -> Array:
        """The connectome as cross-sections, in mm^2."""
        return self.connectome * self.voxel_volume

    @cached_property
    def connectome(self) -> Array:
        """The summed weights between the regions from 1, if the groups are pairs of regions."""
        if self.group_labels is None or self.group_labels.ndim != 2:
            raise _core.DataError("a connectome needs groups that are pairs of regions")
        labels = numbers_of(self.group_labels, "groups")
        pairs = _core.number_groups(True, labels=labels, regions=self.regions)
        matrix = pairs.sums(True, weights=self.group_sums)
        return matrix.reshape(2 * [math.isqrt(len(matrix))])


class Dictionary:
    """A tractogram, cut into segments on the grid of `image`, for any number of problems.

    An image is a NIfTI or .mif file, one of nibabel's, or an array (x, y, z, ...), and a bare array
    needs the `affine`. A `parcellation` groups the streamlines by the regions of their ends, and
    drops those that have an end in none. It is made on the best `backend` unless one is named.
    """

    @takes_options("dictionary")
    def __init__(
        self,
        image: Any,
        *,
        affine: Array = None,
        mask: Any = None,
        peaks: Any = None,
        iso_mask: Any = None,
        parcellation: Any = None,
        backend: str | None = None,
        **options: Any,
    ) -> None:
        values, grid, *_ = image_of(image, "image")
        if (grid is None) == (affine is None):
            raise _core.OptionError(
                "affine is needed for just an array, or an image that has no place"
            )
        self._grid = grid_of(values.shape[::-1], affine) if grid is None else grid
        self.affine = np.vstack([np.reshape(self._grid.affine, (3, 4)), [0, 0, 0, 1]])
        if is_path(options.get("directions")):
            options["directions"] = files().read_directions(options["directions"])
        self._failed = False
        peaks = None if peaks is None else image_of(peaks, "peaks")
        regions = None if parcellation is None else image_of(parcellation, "parcellation")
        self._dictionary = _core.make_dictionary(
            self._grid,
            options,
            backend=backend,
            mask=on_grid(mask, "mask", self._grid, "mask"),
            peaks=on_grid(peaks, "peaks", self._grid, "nearest"),
            peaks_frame=peaks and peaks.frame,
            parcellation=regions and one_volume(regions.values),
            parcellation_grid=regions and regions.grid,
            iso_mask=on_grid(iso_mask, "iso_mask", self._grid, "mask"),
        )

    def add(self, tractogram: Any) -> None:
        """Trace a .tck, .trk or .trx file, a tractogram of nibabel or DIPY, or arrays in mm."""
        dictionary = self._whole()
        self._failed = True
        if is_path(tractogram):
            files().add_tractogram(dictionary, tractogram)
        else:
            for points, offsets in batches_of(tractogram):
                dictionary.add(points=points, offsets=offsets)
        self._failed = False

    def _whole(self) -> Any:
        if self._failed:
            raise _core.Error(
                "this dictionary may hold part of a tractogram that failed; make a new one"
            )
        return self._dictionary

    @property
    def directions(self) -> Array:
        """The unit vectors that segments are rounded to, along the image's axes."""
        return self._dictionary.directions().reshape(-1, 3)

    @property
    def kept(self) -> Array:
        """For each streamline added, whether the mask and the limits of length kept it."""
        return self._whole().kept().astype(bool)


class Problem:
    """A dictionary, a scan and a model, as a least-squares problem for any number of fits.

    The gradients are a `scheme` of 4 or 7 columns, or FSL's `bvals` and `bvecs`, as arrays or
    files; a .mif image may bring its own. `bad_voxels` counts those without a usable signal.

    `responses` may replace the model's for "ic", "ec" or "iso". The first two are (tables,
    directions, volumes) and the last (tables, volumes). Each may also be a function of the
    dictionary's directions and the scheme, whose gradients then lie along the image's axes.
    """

    @takes_options("gradients", "model")
    def __init__(
        self,
        dictionary: Dictionary,
        dwi: Any,
        *,
        scheme: Any = None,
        bvals: Any = None,
        bvecs: Any = None,
        confidence: Any = None,
        responses: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        grid = self._grid = dictionary._grid
        self._affine = dictionary.affine
        dwi = image_of(dwi, "dwi")
        has_own = dwi.file is not None and files().is_mif(dwi.file) and len(dwi.values) > 1
        if has_own and scheme is None and bvals is None:
            scheme = dwi.file
        rows, reading = scheme_of(grid, scheme, bvals, bvecs, take_options(options, "gradients"))
        image = on_grid(dwi, "dwi", grid)
        volumes = len(image) if image.ndim == 4 else 1
        if rows is not None and len(rows) != volumes:
            raise _core.DataError(f"there are {len(rows)} gradients, but dwi has {volumes} volumes")
        tables = {}
        for block, given in (responses or {}).items():
            if block not in BLOCKS:
                raise _core.OptionError(f"responses has {block!r}; expected one of {BLOCKS}")
            table = given(dictionary.directions, rows) if callable(given) else given
            tables[f"{block}_responses"] = numbers_of(table, "responses")
        self._problem = dictionary._whole().problem(
            options,
            dwi=image,
            scheme=rows,
            confidence=on_grid(confidence, "confidence", grid, "mean"),
            reading=reading,
            **tables,
        )
        self.voxels = np.unravel_index(self._problem.voxels(), grid.size, order="F")
        self.bad_voxels = self._problem.bad_voxels()

    @property
    def matrix(self) -> Operator:
        """The `Operator` A. Its rows follow `voxels`, and only kept streamlines have columns."""
        return Operator.__new__(Operator)._wrap(self._problem.matrix())

    @property
    def signal(self) -> Array:
        """The signal y that is fitted, on the host."""
        return self._problem.signal()

    @takes_options("solver", "maps")
    def fit(
        self,
        *,
        x0: Fit | Array = None,
        progress: Watcher = None,
        resume: list[Any] | None = None,
        **options: Any,
    ) -> Any:
        """Return a Fit, or with a list as `lambda_` one for each. `x0` is an earlier Fit, or its x.

        A penalty without `lambda_`, or with "auto", has it chosen from held-out signal.
        `groups` has a label or two regions for each streamline. It and the weights may be files,
        and `iso_weights` is an image. `progress` and `resume` are as in `Operator.solve`.
        """
        sweeps, groups = name_lambda(options), None
        if options.get("groups") is not None:
            groups = groups_of(options["groups"], "groups")
            options["groups"] = groups.numbers()
            if options.get("subgroups") is not None:
                options["subgroups"] = groups.subgroups(
                    groups_of(options["subgroups"], "subgroups")
                )
        for name in ("lasso_weights", "group_weights"):
            options[name] = list_of(options.get(name), name)
        image = options.get("iso_weights")
        options["iso_weights"] = on_grid(image, "iso_weights", self._grid, "mean")
        start = numbers_of(x0.x if isinstance(x0, Fit) else x0, "x0")
        rows = self._problem.fit(options, x0=start, progress=with_fields(progress), resume=resume)
        fits = [self._describe(groups, *row) for row in rows]
        return fits if sweeps else fits[0]

    def _describe(self, groups: Any, solution: Any, *arrays: Array) -> Fit:
        weights, coefficients, x, maps, voxel_volume, by_region = arrays
        whole = {}
        for name, values in maps.items():
            samples = (
                (len(values) // len(self.voxels[0]),) if name == "fit_signal_estimated" else ()
            )
            whole[name] = np.zeros((*self._grid.size, *samples), "f4")
            whole[name][self.voxels] = values.reshape(-1, *samples)
        by_table = coefficients.reshape(-1, len(weights))
        result = Fit(weights, by_table, whole, self._affine, x, solution_of(solution))
        result.voxel_volume, result.bad_voxels = voxel_volume, self.bad_voxels
        if (groups := groups or by_region) is not None:
            labels = np.array(groups.labels)
            result.regions = groups.regions()
            result.assignments = labels[groups.numbers()] if by_region else None
            result.group_labels = labels if groups.are_pairs else labels[:, 0]
            result.group_sums = groups.sums(False, weights=weights)
        return result


@takes_options("dictionary", "gradients", "model", "solver", "maps")
def fit(
    dwi: Any,
    tractogram: Any,
    *,
    scheme: Any = None,
    bvals: Any = None,
    bvecs: Any = None,
    affine: Array = None,
    mask: Any = None,
    peaks: Any = None,
    iso_mask: Any = None,
    parcellation: Any = None,
    confidence: Any = None,
    responses: Mapping[str, Any] | None = None,
    x0: Fit | Array = None,
    progress: Watcher = None,
    resume: list[Any] | None = None,
    backend: str | None = None,
    **options: Any,
) -> Any:
    """Weigh streamlines by how they explain a diffusion image, as `kernos commit fit` does.

    It is `Dictionary`, `Problem` and `Problem.fit` in one call, and they say what each argument may
    be. Returns a Fit, or with a list as `lambda_` one for each.
    """
    tracing = take_options(options, "dictionary")
    model = take_options(options, "gradients", "model")
    solver = take_options(options, "solver", "maps")
    if options:
        raise _core.OptionTypeError(f"fit has no option {next(iter(options))!r}")
    if str(model.get("model")).lower().replace("-", "_") == "scalar_map":
        tracing = {"ndirs": 1} | tracing
    image = image_of(dwi, "dwi")
    images = {"mask": mask, "peaks": peaks, "iso_mask": iso_mask, "parcellation": parcellation}
    dictionary = Dictionary(image, affine=affine, backend=backend, **images, **tracing)
    dictionary.add(tractogram)
    gradients = {"scheme": scheme, "bvals": bvals, "bvecs": bvecs}
    problem = Problem(
        dictionary, image, confidence=confidence, responses=responses, **gradients, **model
    )
    del dictionary, image
    return problem.fit(x0=x0, progress=progress, resume=resume, **solver)
