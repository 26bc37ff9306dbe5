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


def arguments(changes, compiler):
    variants = DEFAULTS | changes
    if not variants["hdf5"]:
        variants |= dict.fromkeys(RECIPE["FORMATS"])
    return variants, [word for word in RECIPE["Kernos"](variants, compiler).cmake_args() if word]


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"hdf5": False, "mpi": False, "fortran": True},
        {"shared": False, "commit": False, "nifti": False, "png": False, "cxxstd": "23"},
        {"python": True, "mpi": False, "onnx": False, "tiff": False},
    ],
    ids=str,
)
def test_each_variant_configures(cache, run, tmp_path, changes):
    for option in ("COMMIT", "PYTHON", *map(str.upper, RECIPE["FORMATS"])):
        if cache.get(f"Kernos_ENABLE_{option}") != "ON":
            changes = changes | {option.lower(): False}
    variants, words = arguments(changes, cache["CMAKE_CXX_COMPILER"])
    for variant, program in (("mpi", "mpicxx"), ("fortran", "gfortran")):
        if variants[variant] and not shutil.which(program):
            pytest.skip(f"+{variant} needs {program}")
    words += [f"-D{name}={value}" for name, value in cache.items() if name.startswith("LASZIP_")]
    run("cmake", "-S", ROOT, "-B", tmp_path, *words, f"-DKokkos_DIR={cache['Kokkos_DIR']}")
    config = (tmp_path / "include/kernos/config.hpp").read_text()
    for name, on in re.findall(r"KERNOS_ENABLE_(\w+) (\d)", config):
        assert bool(variants["hdf5" if name == "IO" else name.lower()]) == (on == "1"), name
    for name in re.findall(r"-D(Kernos_\w+)", " ".join(words)):
        assert re.search(rf"(option|set)\({name} ", (ROOT / "CMakeLists.txt").read_text())


@pytest.mark.parametrize("backend", ["serial", "openmp", "cuda", "rocm"])
def test_back_ends_go_to_kokkos_which_names_the_compiler(backend):
    for sign in "+~":
        assert (f"kokkos{sign}{backend}", {"when": sign + backend}) in DIRECTIVES["depends_on"]
    compiler = "hipcc" if backend == "rocm" else "kokkos-cxx"
    assert f"-DCMAKE_CXX_COMPILER:STRING={compiler}" in arguments({backend: True}, "kokkos-cxx")[1]


def test_the_defaults_read_every_format_and_the_missing_libraries_have_recipes():
    assert all(DEFAULTS[name] for name in ("hdf5", *RECIPE["FORMATS"]))
    needed = {spec for spec, _ in DIRECTIVES["depends_on"]}
    for folder in ("nifti_clib", "protozero"):
        content, directives = load(PACKAGES / folder / "package.py")
        assert folder.title().replace("_", "") in content and directives["version"]
        assert folder.replace("_", "-") in needed


def test_the_source_is_the_checkout_and_a_copy_elsewhere_names_none(tmp_path):
    if (ROOT / ".git").exists():
        assert RECIPE["Kernos"].git == ROOT.resolve().as_uri()
    copy = shutil.copytree(PACKAGES / "kernos", tmp_path / "packages/kernos")
    assert not hasattr(load(copy / "package.py")[0]["Kernos"], "git")


@pytest.mark.parametrize("name", ["cpu", "cuda", "rocm"])
def test_each_environment_finds_the_repository(name):
    folder = ROOT / "spack/environments" / name
    text = (folder / "spack.yaml").read_text()
    assert (folder / re.search(r"kernos: (\S+)", text)[1] / "repo.yaml").is_file()
    assert set(re.findall(r"\+(\w+)", text)) == {name} - {"cpu"}
