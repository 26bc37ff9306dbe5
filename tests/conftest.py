import json
import os
import re
import subprocess
from pathlib import Path

import h5py
import pytest

ROOT = Path(__file__).parents[1]
LACKS = (
    "was built without (COMMIT|TIFF|GDAL|netCDF|LAZ)"
    "|--backend is (openmp|serial); this Kernos was built for"
)


def pytest_addoption(parser):
    parser.addoption("--kernos", default=ROOT / "build/bin/kernos", help="the command to test")
    parser.addoption("--backend", default=None, help="its back end (default: the best built)")
    parser.addoption("--build", default=ROOT / "build", type=Path, help="the tree to install")
    parser.addoption("--mpiexec", default=None, help="the launcher, for the tests on many ranks")
    parser.addoption("--renew-pictures", action="store_true", help="redraw those of the tutorials")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    """A test is skipped if Kernos answers that this build lacks a part that it uses."""
    report = (yield).get_result()
    if report.failed and (lack := re.search(LACKS, str(call.excinfo.value))):
        report.outcome, report.longrepr = "skipped", (str(item.path), 0, lack[0])


class Kernos:
    """Runs the command in the test's own folder."""

    def __init__(self, program, backend):
        self.program = Path(program).resolve()
        self.backend = backend
        self.launcher = []

    def line(self, *words):
        """Strings are split at blanks; paths and numbers are taken whole."""
        line = [*self.launcher, str(self.program)]
        for word in words:
            line += word.split() if isinstance(word, str) else [str(word)]
        return line + (["--backend", self.backend] * bool(self.backend and "--backend" not in line))

    def __call__(self, *words, status=0, **options):
        done = subprocess.run(self.line(*words), capture_output=True, timeout=600, **options)
        assert done.returncode == status, done.stderr.decode()
        return done

    def skip_if_sanitized(self):
        if b"__asan_init" in self.program.read_bytes():
            pytest.skip("AddressSanitizer's own memory upsets a cap or a measurement")

    def skip_unless_memory_can_be_capped(self):
        if any(gpu in self("info").stdout.lower() for gpu in (b"cuda", b"hip")):
            pytest.skip("a GPU's driver does not start under a limit on memory")
        self.skip_if_sanitized()

    def result(self, *words):
        """The output file, opened."""
        self(*words, "-o out.h5 --force")
        Path("out.h5").replace(name := f"out{len(list(Path().glob('out*.h5')))}.h5")
        return h5py.File(name)

    def report(self, *words):
        self(*words, "--report report.json --force")
        return json.loads(Path("report.json").read_text())

    def fails(self, status, text, *words, **options):
        """One line that says `text`, and no file made or changed."""

        def state():
            return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

        before = state()
        message = self(*words, status=status, **options).stderr.decode()
        # On a busy machine, any run may last long enough to show its progress.
        message = re.sub(r"^kernos: \d+ .*, \d+ s\n", "", message, flags=re.MULTILINE)
        assert text in message
        assert message.startswith("kernos: error: ") and message.count("\n") == 1, message
        assert state() == before


@pytest.fixture
def kernos(request, tmp_path, monkeypatch):
    runner = Kernos(request.config.getoption("--kernos"), request.config.getoption("--backend"))
    monkeypatch.chdir(tmp_path)
    return runner


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("KERNOS_REFERENCE_DATA", ROOT.parent / "shared/data"))
    if not folder.is_dir():
        pytest.skip(f"no reference data at {folder}; set KERNOS_REFERENCE_DATA")
    return folder
