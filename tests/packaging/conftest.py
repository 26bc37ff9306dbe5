import re
import subprocess

import pytest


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
