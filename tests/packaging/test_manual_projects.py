"""The manual's way from a build tree to a user's own program, as its pages give it."""

import os
import re

import pytest

from manual import FILE_NAMES, ROOT, blocks


@pytest.mark.parametrize(
    ("page", "programs"), [("host-code", ["app"]), ("c-and-fortran", ["app_c", "app_fortran"])]
)
def test_the_project_on_a_page_builds_and_runs(page, programs, home, cache, run, tmp_path):
    if "app_fortran" in programs and cache.get("Kernos_ENABLE_FORTRAN") != "ON":
        pytest.skip("the Fortran module was not built")
    for language, text in blocks(ROOT / f"docs/{page}.md"):
        (tmp_path / FILE_NAMES[language]).write_text(text)
    compiler = f"-DCMAKE_CXX_COMPILER={cache['CMAKE_CXX_COMPILER']}"
    run("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={home}/kernos", compiler, cwd=tmp_path)
    run("cmake", "--build", "build", cwd=tmp_path)
    for program in programs:
        assert re.search("storms|regions", run(tmp_path / "build" / program))
    if (tmp_path / "Makefile").exists():
        (folder,) = home.glob("kernos/**/pkgconfig")
        run("make", *programs, cwd=tmp_path, env=os.environ | {"PKG_CONFIG_PATH": str(folder)})
        for program in programs:
            assert re.search("storms|regions", run(tmp_path / program))
