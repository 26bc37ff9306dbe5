"""Each long job is ended by a signal after its first checkpoint, and resumed."""

import os
import pty
import shutil
import signal
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest

import plain_commit
import plain_teletext
from samples import save

STORED = Path(__file__).parents[1] / "stored"
CHECKPOINT = "--checkpoint state.h5 --checkpoint-every 0"


def forest():
    random = np.random.default_rng(0)
    save("t.h5", x=random.random((40000, 2)), y=random.integers(0, 3, 40000))

    def thresholds():
        with h5py.File("out.h5") as file:
            return file["threshold"][...].tobytes()

    line = "forest fit t.h5:/x --labels t.h5:/y --max-depth 2 --n-estimators 1000 -o out.h5"
    return line, thresholds, "--seed 1"


def commit():
    plain_commit.Scan().write()
    line = f"{plain_commit.COMMAND} --max-iter 300 --tol-fun 0 --tol-x 0 -o fit"
    return line, Path("fit/streamline_weights.txt").read_bytes, "--d-par 1e-3"


def commit_sweep():
    line, _, other_option = commit()
    line += " --solver converged --tol-grad 0 --penalty lasso --lambda 0.1,0.01 --debias"
    line = line.replace("--tol-fun 0 --tol-x 0", "")
    return line, Path("fit/lambda_0.01/convergence.csv").read_bytes, other_option


def teletext():
    lines = plain_teletext.make_capture(np.random.default_rng(0), 61)
    np.resize(lines, (80000, 2048)).tofile("tape.vbi")
    line = "teletext deconvolve tape.vbi --field-lines 18 --field-range 1,17 -o out.t42c"
    return line, Path("out.t42c").read_bytes, "-k"


def interrupt(kernos, line):
    """Holds the process still between looks, so that it cannot finish unseen."""
    with subprocess.Popen(kernos.line(line, CHECKPOINT, "--quiet")) as process:
        while not Path("state.h5").exists():
            assert process.poll() is None
            process.send_signal(signal.SIGCONT)
            time.sleep(0.001)
            process.send_signal(signal.SIGSTOP)
        process.terminate()
        process.send_signal(signal.SIGCONT)
    assert process.returncode == -signal.SIGTERM


@pytest.mark.parametrize("job", [forest, commit, commit_sweep, teletext])
def test_a_resumed_run_gives_the_unbroken_result(kernos, job):
    line, result, other_option = job()
    before = set(Path().rglob("*"))
    interrupt(kernos, line)
    assert {path for path in Path().rglob("*") if path.is_file()} - before == {Path("state.h5")}

    assert b"--resume" in kernos(line, CHECKPOINT, status=1).stderr
    assert b"was made with" in kernos(line, CHECKPOINT, "--resume", other_option, status=1).stderr
    assert b"resuming" in kernos(line, "--checkpoint state.h5 --resume").stderr
    assert not Path("state.h5").exists()
    resumed = result()
    kernos(line, "--force")
    assert resumed == result() and len(resumed) > 100


def test_a_checkpoint_of_format_1_still_resumes_and_knows_its_inputs(kernos):
    line = "forest fit xor.h5:/x --labels xor.h5:/y --no-bootstrap --n-estimators 3 --resume"
    shutil.copy(STORED / "checkpoint-1.h5", "state.h5")
    save("xor.h5", x=np.eye(2), y=[0, 1])
    kernos.fails(1, "input_checksums", line, "--checkpoint state.h5 -o o.h5")
    shutil.copy(STORED / "xor.h5", "xor.h5")
    resumed = kernos.result(line, "--checkpoint state.h5")
    np.testing.assert_array_equal(resumed["feature"], h5py.File(STORED / "forest-1.h5")["feature"])


@pytest.mark.parametrize(("terminal", "text"), [(False, b" lines, "), (True, b"\r[")])
def test_progress_is_a_bar_on_a_terminal_and_lines_in_a_log(kernos, terminal, text):
    ours, theirs = pty.openpty() if terminal else os.pipe()
    line = kernos.line("teletext deconvolve -M slice -o out.t42")
    with subprocess.Popen(line, stdin=subprocess.PIPE, stderr=theirs) as process:
        process.stdin.write(bytes(2048 * 100))  # returns once the command has begun to read
        time.sleep(0.3 if terminal else 2.1)
    shown = os.read(ours, 10000)
    os.close(ours), os.close(theirs)
    assert text in shown and (b"\x1b" in shown) == terminal
