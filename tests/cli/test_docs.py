"""The manual against the sources that it quotes."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("example", sorted(ROOT.glob("tests/examples/*.cpp")), ids=lambda p: p.stem)
def test_each_page_shows_its_compiled_example(example):
    assert f"```cpp\n{example.read_text()}```" in (ROOT / f"docs/{example.stem}.md").read_text()
