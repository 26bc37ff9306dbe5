"""CPack's archive, unpacked somewhere else."""

import json
import os
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def prefix(build, run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    run("cpack", "--config", build / "CPackConfig.cmake", "-B", folder, cwd=folder)
    (archive,) = folder.glob("*.tar.gz")
    (moved := folder / "moved here").mkdir()
    run("tar", "-xf", archive, "-C", moved, "--strip-components=1")
    return moved


@pytest.fixture(scope="module")
def consumer(prefix, cache, run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("consumer")
    settings = {
        "CMAKE_PREFIX_PATH": prefix,
        "CMAKE_CXX_COMPILER": cache["CMAKE_CXX_COMPILER"],
        "CMAKE_EXPORT_COMPILE_COMMANDS": "ON",
        "MORE_COMPONENTS": "mpi",
    }
    run("cmake", ROOT / "tests/consumer", *(f"-D{k}={v}" for k, v in settings.items()), cwd=folder)
    run("cmake", "--build", folder)
    return folder


def test_the_demo_runs(prefix, cache, run, tmp_path):
    if cache["Kernos_ENABLE_COMMAND"] != "ON":
        pytest.skip("the command was not built")
    assert "FAILED" not in run(prefix / "bin/kernos", "demo", cwd=tmp_path)


def test_a_project_without_c_finds_it_and_compiles_no_kernel(consumer, run):
    assert "found 1 region" in run(consumer / "consumer", cwd=consumer)
    assert "CMAKE_C_COMPILER:" not in (consumer / "CMakeCache.txt").read_text()
    symbols = run("nm", "-C", "--defined-only", *consumer.rglob("main.cpp.o")).splitlines()
    assert not [line for line in symbols if "Impl::Parallel" in line and "kernos::" in line]


def test_the_package_names_neither_the_checkout_nor_its_first_place(prefix):
    for file in prefix.rglob("*.cmake"):
        for line in file.read_text().splitlines():
            assert "find_dependency(Kokkos" in line or str(ROOT) not in line, file
            assert "_CPack_Packages" not in line, file


def test_each_public_header_compiles_alone(prefix, consumer, cache, run):
    (entry,) = json.loads((consumer / "compile_commands.json").read_text())
    command = shlex.split(entry["command"])
    headers = [h for h in (prefix / "include/kernos").rglob("*.h*") if h.parent.name != "detail"]

    def compile_alone(header):
        source = consumer / f"{header.parent.name}_{header.name}.cpp"
        source.write_text(f'#include "{header}"\n')
        run(*command[: command.index("-o")], "-c", source, "-o", f"{source}.o")

    if cache["Kernos_ENABLE_MPI"] != "ON":
        headers.remove(prefix / "include/kernos/mpi.hpp")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        assert len(list(pool.map(compile_alone, headers))) > 15
