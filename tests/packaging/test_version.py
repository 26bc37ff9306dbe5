"""The files that repeat CMake's version."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_citation_and_the_recipe_have_the_version_of_the_project():
    version = re.search(r"project\(Kernos VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text()
    recipe = ROOT / "spack/spack_repo/kernos/packages/kernos/package.py"
    assert f'version("{version}",' in recipe.read_text()
