"""The recipes, against a stand-in: Spack itself is not run."""

import re
import shutil
from pathlib import Path

import pytest
from spack_stand_in import load

ROOT = Path(__file__).parents[2]
PACKAGES = ROOT / "spack/spack_repo/kernos/packages"
RECIPE, DIRECTIVES = load(PACKAGES / "kernos/package.py")
DEFAULTS = {name: rest["default"] for name, rest in DIRECTIVES["variant"]}
DEFAULTS |= {"cuda": False, "rocm": False}


def arguments(flipped, compiler):
    variants = {name: value != (name == flipped) for name, value in DEFAULTS.items()}
    if not variants["hdf5"]:
        variants |= dict.fromkeys(RECIPE["FORMATS"])
    return variants, [word for word in RECIPE["Kernos"](variants, compiler).cmake_args() if word]


@pytest.mark.parametrize("flipped", [None, "shared", "mpi", "fortran", "hdf5", *RECIPE["FORMATS"]])
def test_each_variant_configures(cache, run, tmp_path, flipped):
    variants, words = arguments(flipped, cache["CMAKE_CXX_COMPILER"])
    for variant, program in (("mpi", "mpicxx"), ("fortran", "gfortran")):
        if variants[variant] and not shutil.which(program):
            pytest.skip(f"+{variant} needs {program}")
    kokkos = [f"-D{name}_DIR={cache[f'{name}_DIR']}" for name in ("Kokkos", "KokkosKernels")]
    run("cmake", "-S", ROOT, "-B", tmp_path, *words, *kokkos)
    config = (tmp_path / "include/kernos/config.hpp").read_text()
    for name, on in re.findall(r"KERNOS_ENABLE_(\w+) (\d)", config):
        assert bool(variants["hdf5" if name == "IO" else name.lower()]) == (on == "1"), name
    for name in re.findall(r"-D(Kernos_\w+)", " ".join(words)):
        assert f"option({name} " in (ROOT / "CMakeLists.txt").read_text()


@pytest.mark.parametrize("backend", ["serial", "openmp", "cuda", "rocm"])
def test_back_ends_go_to_kokkos_which_names_the_compiler(backend):
    for sign in "+~":
        assert (f"kokkos{sign}{backend}", {"when": sign + backend}) in DIRECTIVES["depends_on"]
    compiler = "hipcc" if backend == "rocm" else "kokkos-cxx"
    assert f"-DCMAKE_CXX_COMPILER:STRING={compiler}" in arguments(backend, "kokkos-cxx")[1]


def test_the_defaults_read_every_format_and_the_missing_libraries_have_recipes():
    assert all(DEFAULTS[name] for name in ("hdf5", *RECIPE["FORMATS"]))
    assert RECIPE["Kernos"].git == ROOT.resolve().as_uri()
    needed = {spec for spec, _ in DIRECTIVES["depends_on"]}
    for folder in ("nifti_clib", "protozero"):
        content, directives = load(PACKAGES / folder / "package.py")
        assert folder.title().replace("_", "") in content and directives["version"]
        assert folder.replace("_", "-") in needed


@pytest.mark.parametrize("name", ["cpu", "cuda", "rocm"])
def test_each_environment_finds_the_repository(name):
    folder = ROOT / "spack/environments" / name
    text = (folder / "spack.yaml").read_text()
    assert (folder / re.search(r"kernos: (\S+)", text)[1] / "repo.yaml").is_file()
    assert set(re.findall(r"\+(\w+)", text)) == {name} - {"cpu"}
