"""Each tutorial runs from top to bottom, in an empty folder, with an installed Kernos.

A `text` block is what the block before it prints, with `...` for anything. The picture that the
steps make must look like the one on the page, which `--renew-pictures` replaces.
"""

import contextlib
import doctest
import io
import os
import re
from pathlib import Path

import numpy as np
import pytest

from manual import FILE_NAMES, TUTORIALS, blocks, run_shell

pytest.importorskip("matplotlib").use("agg")
Image = pytest.importorskip("PIL.Image")


@pytest.fixture
def reader(home, build, cache, tmp_path, monkeypatch):
    """An empty folder, and the environment of someone who has installed Kernos."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(build / "python")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", str(home / "kernos/bin"), prepend=os.pathsep)
    monkeypatch.setenv("CXX", cache["CMAKE_CXX_COMPILER"])
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")


def follow(page):
    session, printed = {}, ""
    for language, text in blocks(page):
        if language == "sh":
            # On a busy machine, any run may last long enough to show its progress.
            printed = re.sub(r"^kernos: \d+ .*, \d+ s\n", "", run_shell(text), flags=re.MULTILINE)
        elif language == "python":
            with contextlib.redirect_stdout(io.StringIO()) as output:
                exec(text, session)
            printed = output.getvalue()
        elif language == "text":
            assert doctest.OutputChecker().check_output(text, printed, doctest.ELLIPSIS), printed
        else:
            Path(FILE_NAMES[language]).write_text(text)


def thumbnail(picture):
    """So coarse that another version of Matplotlib draws nearly the same."""
    return np.asarray(Image.open(picture).convert("RGB").resize((24, 12), Image.BOX), float)


@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.stem)
def test_a_tutorial_prints_and_draws_what_it_shows(page, reader, build, request):
    for part, use in ("python/kernos", r"^(import|from) kernos"), ("bin/kernos", r"^kernos "):
        if re.search(use, page.read_text(), re.MULTILINE) and not (build / part).exists():
            pytest.skip(f"this build has no {part}")
    follow(page)

    (name,) = re.findall(r"^!\[.*]\((.*)\)", page.read_text(), re.MULTILINE)
    if request.config.getoption("--renew-pictures"):
        Image.open(name).convert("RGB").quantize(64).save(page.parent / name, optimize=True)
    assert abs(thumbnail(name) - thumbnail(page.parent / name)).mean() < 5
