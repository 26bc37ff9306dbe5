"""Reads the code blocks of the manual's pages, and runs them as a reader would."""

import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[1]
TUTORIALS = sorted(ROOT.glob("docs/tutorials/*.md"))

# The file in which a reader saves a block of each language.
FILE_NAMES = {
    "cmake": "CMakeLists.txt",
    "make": "Makefile",
    "cpp": "app.cpp",
    "c": "app.c",
    "fortran": "app.f90",
}


def blocks(page):
    """The language and the text of each, in order."""
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def blocks_of(page, language):
    return [text for its_language, text in blocks(page) if its_language == language]


def run_shell(script, **options):
    """What it prints on both streams. Every line must succeed."""
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=600,
        **options,
    )
    printed = done.stdout.decode(errors="replace")
    assert done.returncode == 0, printed[-3000:]
    return printed
