import numpy as np
import pytest

import kernos


class Library:
    """Makes arrays of one kind, and reads them back after checking that they still are."""

    def __init__(self, name):
        self.name = name
        self.module = pytest.importorskip(name.split("-")[0])
        self.on_gpu = name in ("cupy", "torch-gpu")
        if self.on_gpu and not {"cuda", "hip"} & set(kernos.backends):
            pytest.skip("this Kernos has no GPU back end")

    def __call__(self, array):
        if self.name.startswith("torch"):
            return self.module.tensor(np.asarray(array), device="cuda" if self.on_gpu else "cpu")
        return self.module.asarray(array)

    def host(self, array):
        assert type(array) is type(self([0]))
        assert (array.__dlpack_device__()[0] != 1) == self.on_gpu
        if self.name.startswith("torch"):
            return array.cpu().numpy()
        return array.get() if self.on_gpu else array


@pytest.fixture(params=["numpy", "cupy", "torch", "torch-gpu"])
def xp(request):
    return Library(request.param)


@pytest.fixture
def random():
    return np.random.default_rng(0)
