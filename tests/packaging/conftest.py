import os
import re
import subprocess

import pytest

from manual import ROOT


@pytest.fixture(scope="session")
def build(request):
    return request.config.getoption("--build").resolve()


@pytest.fixture(scope="session")
def cache(build):
    """The build tree's CMake variables."""
    text = (build / "CMakeCache.txt").read_text()
    return dict(re.findall(r"^([\w-]+):\w+=(.*)$", text, re.MULTILINE))


@pytest.fixture(scope="session")
def run():
    def succeed(*line, **options):
        done = subprocess.run(list(map(str, line)), capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout

    return succeed


@pytest.fixture(scope="session")
def home(build, run, tmp_path_factory):
    """A home folder, with Kernos installed in it as the manual says."""
    folder = tmp_path_factory.mktemp("home")
    (folder / "build").symlink_to(build)
    (line,) = re.findall(r"^cmake --install .*", (ROOT / "docs/building.md").read_text(), re.M)
    run("bash", "-c", line, cwd=folder, env={**os.environ, "HOME": str(folder)})
    return folder
