# Needs Spack 1.0 or later, whose package API is v2.2.

from pathlib import Path

from spack.package import *
from spack_repo.builtin.build_systems.cmake import CMakePackage
from spack_repo.builtin.build_systems.cuda import CudaPackage
from spack_repo.builtin.build_systems.rocm import ROCmPackage

FORMATS = {
    "codecs": "Chunks in zstd, Blosc and lzf, and TRX archives",
    "flac": "Captures that FLAC compresses",
    "gdal": "Geodata, and reference systems",
    "laz": "LAZ and COPC files",
    "netcdf": "netCDF files",
    "nifti": "NIfTI files",
    "onnx": "ONNX files",
    "png": "PNG files",
    "sqlite": "The database beside a .tbc capture",
    "tiff": "TIFF files",
}

# The root of Kernos's checkout, unless this recipe has been copied into another repository.
CHECKOUT = (Path(__file__).resolve().parent / "../../../../..").resolve()


class Kernos(CMakePackage, CudaPackage, ROCmPackage):
    """Labelling, interpolation, matching, random forests and tractography, on Kokkos."""

    # Kernos has no public address. A site that copies this recipe gives its own clone's as the
    # package attribute `git`, or uses `spack develop`; see docs/building.md.
    if (CHECKOUT / "include/kernos").is_dir() and (CHECKOUT / ".git").exists():
        git = CHECKOUT.as_uri()
    test_requires_compiler = True

    license("BSD-3-Clause")

    version("main", branch="main")
    version("0.2.0", branch="main")

    variant("shared", default=True, description="Build shared libraries")
    variant(
        "cxxstd", default="20", values=("20", "23"), multi=False, description="The C++ standard"
    )
    variant("commit", default=True, description="COMMIT, the one job that needs Kokkos Kernels")
    variant("serial", default=True, description="The Serial back end")
    variant("openmp", default=True, description="The OpenMP back end")
    variant("mpi", default=True, description="Kernos::mpi, and a command that runs on many ranks")
    variant("fortran", default=False, description="The Fortran module")
    variant("python", default=False, description="The Python package")
    variant("hdf5", default=True, description="Kernos::io and the kernos command")
    for _format, _description in FORMATS.items():
        variant(_format, default=True, when="+hdf5", description=_description)

    conflicts("+cuda", when="cuda_arch=none", msg="Give a cuda_arch")
    conflicts("+rocm", when="amdgpu_target=none", msg="Give an amdgpu_target")
    conflicts("+cuda+rocm")
    conflicts("~serial~openmp", msg="Kokkos needs a back end for the host")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("fortran", type="build", when="+fortran")
    # Each range runs from the oldest version that has been tested to the newest.
    depends_on("cmake@3.22:4", type="build")
    depends_on("mpi@3:", when="+mpi")

    depends_on("kokkos@4.5:5.2 +pic")
    for _standard in ("20", "23"):
        depends_on(f"kokkos cxxstd={_standard}", when=f"cxxstd={_standard}")
    depends_on("kokkos-kernels@4.5:4.7", when="+commit")
    depends_on("kokkos+shared", when="+shared")
    for _backend in ("serial", "openmp", "cuda", "rocm"):
        depends_on(f"kokkos+{_backend}", when=f"+{_backend}")
        depends_on(f"kokkos~{_backend}", when=f"~{_backend}")
    for _arch in CudaPackage.cuda_arch_values:
        depends_on(f"kokkos cuda_arch={_arch}", when=f"+cuda cuda_arch={_arch}")
    for _arch in ROCmPackage.amdgpu_targets:
        depends_on(f"kokkos amdgpu_target={_arch}", when=f"+rocm amdgpu_target={_arch}")
    depends_on("kokkos+wrapper", when="+cuda %gcc")
    depends_on("kokkos@4.7.01:4.7", when="+cuda")
    depends_on("kokkos@4.7.01:4.7", when="+rocm")
    depends_on("kokkos-kernels+cuda", when="+cuda+commit")

    with when("+python"):
        extends("python")
        depends_on("python@3.11:3.14", type=("build", "link", "run"))
        depends_on("py-nanobind@2.12:3", type="build")
        depends_on("py-numpy@1.24:2", type="run")
        depends_on("py-scikit-learn@1.6:1.9", type="run")
        depends_on("py-scipy", type="run", when="+commit")

    with when("+hdf5"):
        depends_on("hdf5@1.10.7:2.2")
        depends_on("hdf5+mpi", when="+mpi")
        depends_on("hdf5~mpi", when="~mpi")
        depends_on("zlib-api")
        depends_on("libdeflate@1.14:1")
        depends_on("isa-l@2.30:2")
        depends_on("fmt@9:12 +pic")
        for _headers in ("cli11@2.1:2.7", "nlohmann-json@3.11:3.12", "tomlplusplus@3.3:3.4"):
            depends_on(_headers, type="build")
    for _codec in ("c-blosc@1.21", "liblzf@3.6", "minizip@1.2.11", "zstd@1.5"):
        depends_on(_codec, when="+codecs")
    depends_on("flac@1.4:1", when="+flac")
    depends_on("sqlite@3", when="+sqlite")
    depends_on("gdal@3.6:3", when="+gdal")
    depends_on("pugixml@1.13:1", when="+gdal")
    depends_on("pugixml@1.13:1", when="+tiff")
    depends_on("laszip@3.4.3:3", when="+laz")
    depends_on("netcdf-c@4.9:4 +shared", when="+netcdf")
    depends_on("nifti-clib", when="+nifti")
    depends_on("protozero", type="build", when="+onnx")
    depends_on("libpng@1.6", when="+png")
    depends_on("libtiff@4.5:4.7 +libdeflate +zstd", when="+tiff")
    depends_on("pkgconfig", type="build", when="+tiff")

    for _tool in ("googletest", "py-pytest", "py-h5py", "py-scipy", "py-scikit-image"):
        depends_on(_tool, type="test")

    @property
    def kernel_compiler(self) -> str:
        if self.spec.satisfies("+rocm") and not self.spec["kokkos"].satisfies("%llvm-amdgpu"):
            return self.spec["hip"].hipcc
        return self["kokkos"].kokkos_cxx

    def cmake_args(self) -> list[str]:
        arguments = [
            self.define("CMAKE_CXX_COMPILER", self.kernel_compiler),
            self.define_from_variant("BUILD_SHARED_LIBS", "shared"),
            self.define_from_variant("CMAKE_CXX_STANDARD", "cxxstd"),
            self.define_from_variant("Kernos_ENABLE_COMMIT", "commit"),
            self.define_from_variant("Kernos_ENABLE_PYTHON", "python"),
            self.define_from_variant("Kernos_ENABLE_MPI", "mpi"),
            self.define_from_variant("Kernos_ENABLE_FORTRAN", "fortran"),
            self.define_from_variant("Kernos_ENABLE_IO", "hdf5"),
            *(self.define_from_variant(f"Kernos_ENABLE_{name.upper()}", name) for name in FORMATS),
            self.define("Kernos_ENABLE_TESTS", self.run_tests),
        ]
        if self.spec.satisfies("+python"):
            arguments.append(self.define("Python_EXECUTABLE", python.path))
            arguments.append(self.define("Kernos_INSTALL_PYTHONDIR", python_platlib))
        return arguments

    @run_after("install")
    def keep_consumer(self) -> None:
        cache_extra_test_sources(self, ["tests/consumer"])

    def test_consumer(self) -> None:
        """Build and run a project that finds the installed package."""
        source = join_path(self.test_suite.current_test_cache_dir, "tests", "consumer")
        cmake = which(self.spec["cmake"].prefix.bin.cmake, required=True)
        # Outside a build, Spack's compiler wrappers are not set up.
        on_gpu = self.spec.satisfies("+cuda") or self.spec.satisfies("+rocm")
        compiler = self.kernel_compiler if on_gpu else self.compiler.cxx
        with working_dir(join_path(source, "build"), create=True):
            cmake(source, f"-DCMAKE_PREFIX_PATH={self.prefix}", f"-DCMAKE_CXX_COMPILER={compiler}")
            cmake("--build", ".")
            assert "found 1 region" in Executable("./consumer")(output=str)

    def test_demo(self) -> None:
        """Run the five jobs on generated inputs."""
        if self.spec.satisfies("~hdf5"):
            raise SkipTest("The command needs +hdf5")
        Executable(self.prefix.bin.kernos)("demo", "--force")
