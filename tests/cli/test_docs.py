"""The manual against the sources that it quotes."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("example", sorted(ROOT.glob("tests/examples/*")), ids=lambda p: p.name)
def test_each_page_shows_its_compiled_example(example):
    language = {".cpp": "cpp", ".c": "c", ".f90": "fortran"}[example.suffix]
    page = example.stem.replace("_", "-") if language == "cpp" else "c-and-fortran"
    assert f"```{language}\n{example.read_text()}```" in (ROOT / f"docs/{page}.md").read_text()
