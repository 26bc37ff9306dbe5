from spack.package import *
from spack_repo.builtin.build_systems.generic import Package


class Protozero(Package):
    """Headers that read and write Protocol Buffers."""

    homepage = "https://github.com/mapbox/protozero"
    git = "https://github.com/mapbox/protozero.git"

    license("BSD-2-Clause")

    version("1.7.1", tag="v1.7.1")

    def install(self, spec: Spec, prefix: Prefix) -> None:
        install_tree("include", prefix.include)
