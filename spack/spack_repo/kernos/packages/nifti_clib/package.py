from spack.package import *
from spack_repo.builtin.build_systems.cmake import CMakePackage


class NiftiClib(CMakePackage):
    """The reference library for NIfTI images."""

    homepage = "https://github.com/NIFTI-Imaging/nifti_clib"
    git = "https://github.com/NIFTI-Imaging/nifti_clib.git"

    license("LicenseRef-Public-Domain")

    version("3.0.1", tag="v3.0.1")

    depends_on("c", type="build")
    depends_on("zlib-api")

    def cmake_args(self) -> list[str]:
        return [
            self.define("BUILD_SHARED_LIBS", True),
            self.define("BUILD_TESTING", False),
            self.define("NIFTI_BUILD_APPLICATIONS", False),
            self.define("GIT_REPO_VERSION", str(self.version)),
        ]
