"""Sphinx's settings. The root of the checkout is the source folder, so the pages' links hold."""

import re
import subprocess
import textwrap
from collections.abc import Iterator
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.util.logging import getLogger

ROOT = Path(__file__).parents[2]

project = "Kernos"
copyright = "the Kernos contributors"
release = re.findall(r"project\(Kernos VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]

extensions = [
    "breathe",
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx_external_toc",
]
include_patterns = ["*.md", "docs/**.md", "src/*/README.md"]
exclude_patterns = ["build*", ".*"]
external_toc_path = "docs/site/contents.yml"
myst_heading_anchors = 4
smartquotes_action = "qe"  # no dashes, which a flag's two hyphens would become

html_theme = "furo"
html_title = f"Kernos {release}"
html_copy_source = False
html_show_search_summary = False  # a browser may not fetch the excerpts from a folder
maximum_signature_line_length = 88
toc_object_entries_show_parents = "hide"

breathe_projects = {"kernos": str(ROOT / "build/doxygen/xml")}
breathe_default_project = "kernos"
breathe_domain_by_extension = {"h": "c"}
breathe_show_include = False

default_role = "py:obj"
autoclass_content = "both"
autodoc_default_options = {"members": True, "undoc-members": True, "special-members": "__call__"}
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_custom_sections = [("Options", "params_style")]

warn = getLogger(__name__).warning


def help_of(*command: str) -> Iterator[str]:
    """Yields a section with the help of a command, and one for each of its subcommands."""
    text = subprocess.check_output([ROOT / "build/bin/kernos", *command, "--help"], text=True)
    lines = (
        textwrap.fill(line, 88, subsequent_indent=" " * 32, break_on_hyphens=False)
        for line in text.splitlines()
    )
    yield "#" * max(2, len(command) + 1) + " " + " ".join(["kernos", *command])
    yield "\n".join(["```text", *lines, "```"])
    for listed in re.findall(r"(?i)^subcommands:\n((?:.+\n)+)", text, re.MULTILINE):
        for name in re.findall(r"^  (\w+)", listed, re.MULTILINE):
            yield from help_of(*command, name)


def headers_on(page: str) -> list[str]:
    return re.findall(r"\]\(\.\./\.\./include/(.*?)\)", page)


def contents_of(header: str) -> str:
    """A section with a header's opening comment, its concepts, and doxygen_filter.py's group."""
    source = (ROOT / "include" / header).read_text()
    opening = "".join(re.findall(r"/// \\file\n((?:///.*\n)*)", source)).replace("///", "")
    concepts = re.findall(r"^concept (\w+)", source, re.MULTILINE)
    for name in set(concepts) - set(re.findall(r"///.*\ntemplate .*\nconcept (\w+)", source)):
        warn(f"the concept {name} has no comment")  # Doxygen checks every other kind of name
    directives = [f"```{{doxygenconcept}} kernos::{name}\n```" for name in concepts]
    group = re.sub(r"\W", "_", header)
    directives.append(f"```{{doxygengroup}} {group}\n:content-only:\n:members:\n```")
    return "\n\n".join([f"## {header}", opening, *directives])


def fill_reference(app: Sphinx, page: str, source: list[str]) -> None:
    """A page of the reference gets the contents of each header that it links to."""
    if page == "docs/reference/command":
        source[0] = "\n\n".join([source[0], *help_of()])
    elif page.startswith("docs/reference/"):
        source[0] = "\n\n".join([source[0], *map(contents_of, headers_on(source[0]))])


def require_docstring(
    app: Sphinx, what: str, name: str, member: object, options: object, lines: list[str]
) -> None:
    """A list of options is no docstring, and nor is the one that Python makes up for a class."""
    made_up = ("Options:", name.rpartition(".")[2] + "(")
    if not member.__doc__ or member.__doc__.startswith(made_up):
        warn(f"{name} has no docstring")
    if lines and lines[0].startswith("Create new instance"):  # a NamedTuple's __new__
        lines.clear()


def is_left_out(
    app: Sphinx, what: str, name: str, member: object, skip: bool, options: object
) -> bool:
    """A class describes its own fields, and scikit-learn the methods that it adds."""
    is_field = what == "class" and not callable(member) and not hasattr(member, "__set_name__")
    return skip or is_field or name.endswith("_request")


def require_every_header(app: Sphinx) -> None:
    pages = "".join(page.read_text() for page in ROOT.glob("docs/reference/*.md"))
    for header in ROOT.glob("include/**/*.h*"):
        name = header.relative_to(ROOT / "include")
        has_names = "detail" not in name.parts and name.name != "kernos.hpp"
        if has_names and str(name) not in headers_on(pages):
            warn(f"{name} is on no page of docs/reference")


def leave_parameters_out_of_the_search(app: Sphinx) -> None:
    """Each would be a hit of its own, beside its function."""
    for domain in (app.env.get_domain("c"), app.env.get_domain("cpp")):
        kept = [entry for entry in domain.get_objects() if not entry[2].endswith("Param")]
        domain.get_objects = kept.__iter__


def setup(app: Sphinx) -> None:
    app.connect("builder-inited", require_every_header)
    app.connect("write-started", lambda app, builder: leave_parameters_out_of_the_search(app))
    app.connect("source-read", fill_reference)
    app.connect("autodoc-process-docstring", require_docstring)
    app.connect("autodoc-skip-member", is_left_out)
