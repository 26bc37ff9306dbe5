"""Kernos as one of a Python program's modules."""

import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import kernos
from kernos.ensemble import RandomForestRegressor

LONG_FIT = """
    from kernos.ensemble import RandomForestRegressor
    x = np.random.default_rng(0).random((20000, 4))
    fit = lambda: RandomForestRegressor(10**6, max_depth=2).fit(x, x[:, 0])
"""


def run(*parts):
    program = "import os, signal, sys, threading, numpy as np, kernos\n"
    program += "".join(map(textwrap.dedent, parts))
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    assert (done.returncode, done.stderr.decode()) == (0, "")
    return done.stdout.decode().strip()


def test_ctrl_c_ends_a_fit_while_other_threads_run():
    # The timer's thread can send the signal only if the fit has released the GIL.
    interrupted = """
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
        threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            fit()
        except KeyboardInterrupt:
            print(kernos.label([1, 0, 1]).max())
    """
    assert run(LONG_FIT, interrupted) == "2"


def test_the_program_may_end_while_a_daemon_thread_is_in_a_call():
    labelling = """
        image = np.random.default_rng(0).random((1000, 1000)) > 0.5
        def work():
            while True:
                kernos.label(image)
    """
    leave = """
        threading.Thread(target=work, daemon=True).start()
        threading.Event().wait(0.3)
        print("done")
    """
    for _ in range(3):
        assert run(labelling, leave) == "done"
    assert run(LONG_FIT, "work = fit\n", leave) == "done"
    watched = """
        def progress(trees):
            while True:
                threading.Event().wait(0.001)
        work = lambda: RandomForestRegressor(2).fit(x, x[:, 0], progress=progress)
    """
    assert run(LONG_FIT, watched, leave) == "done"


def test_openmps_own_settings(monkeypatch):
    checkerboard = "print(kernos.label(np.indices((900, 900)).sum(0) % 2, connectivity=4).max())"
    monkeypatch.setenv("OMP_NUM_THREADS", "37")
    for name, value in ("OMP_DYNAMIC", "true"), ("OMP_THREAD_LIMIT", "2"):
        monkeypatch.setenv(name, value)
        assert run(checkerboard) == "405000"


@pytest.mark.parametrize(
    ("name", "last_line", "printed"),
    [
        ("docs/python.md", "print(len(nearest))", "3"),
        ("README.md", "", "[2 1]"),
        ("docs/forest.md", "", "89% of new targets lie in their interval"),
    ],
)
def test_the_manuals_example_runs(name, last_line, printed):
    page = (Path(__file__).parents[2] / name).read_text()
    assert run(page.split("```python\n")[1].split("```")[0], last_line) == printed


def test_any_thread_may_call(random):
    images = random.integers(0, 2, (16, 50, 50))
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(kernos.label, images))
    np.testing.assert_array_equal(found, [kernos.label(image) for image in images])


def test_threads_share_a_kernos_whose_first_caller_has_ended(monkeypatch):
    program = """
        image = np.indices((900, 900)).sum(0) % 2
        count = lambda: print(kernos.label(image, connectivity=4).max())
        for _ in range(2):
            thread = threading.Thread(target=count)
            thread.start()
            thread.join()
        count()
    """
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert run(program).split() == ["405000"] * 3


def test_a_callback_may_call_kernos_while_another_thread_waits(random):
    x, counts, waiting = random.random((50, 2)), [], []
    with ThreadPoolExecutor(1) as pool:

        def progress(trees):
            waiting.append(pool.submit(kernos.label, [1, 0, 1, 0, 1]))
            counts.append(kernos.label([1, 0, 1]).max())
            assert not waiting[-1].done()

        RandomForestRegressor(2).fit(x, x[:, 0], progress=progress)
    assert set(counts) == {2} and waiting[0].result().max() == 3


def test_importing_again_and_objects_that_last_to_the_exit():
    program = """
        index = kernos.NeighborIndex(np.eye(3))
        for name in [name for name in sys.modules if name.startswith("kernos")]:
            del sys.modules[name]
        import kernos as again
        print(again.label([1, 0, 1]).max(), *index.query([0, 1, 0]))
    """
    assert run(program) == "2 0.0 1"


def test_a_forked_process_is_told_and_does_not_hang():
    program = """
        import warnings
        warnings.simplefilter("ignore")
        kernos.label([1])
        if os.fork() == 0:
            try:
                kernos.label([1])
            except kernos.Error as error:
                print(error, flush=True)
            os._exit(0)
        os.wait()
    """
    assert "'spawn'" in run(program)
