"""The manual against the sources that it quotes."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("example", sorted(ROOT.glob("tests/examples/*")), ids=lambda p: p.name)
def test_each_page_shows_its_compiled_example(example):
    language = {".cpp": "cpp", ".c": "c", ".f90": "fortran"}[example.suffix]
    page = example.stem.replace("_", "-") if language == "cpp" else "c-and-fortran"
    assert f"```{language}\n{example.read_text()}```" in (ROOT / f"docs/{page}.md").read_text()


@pytest.mark.parametrize("page", sorted(ROOT.glob("*.md")) + sorted(ROOT.glob("docs/*.md")))
def test_each_link_leads_to_a_file_and_a_heading(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for name, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
