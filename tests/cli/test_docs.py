"""The manual: its commands run, and its examples and links are real.

tests/python runs its Python, and tests/packaging its CMake projects and its tutorials.
"""

import contextlib
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import manual_files
from manual import ROOT, TUTORIALS, blocks_of, run_shell

PAGES = sorted(ROOT.glob("*.md")) + sorted(ROOT.glob("docs/*.md")) + sorted(ROOT.glob("src/*/*.md"))
EXAMPLES = {".cpp": "cpp", ".c": "c", ".f90": "fortran"}

# Lines that build, install, test or time Kernos itself are not run from within its tests.
BUILDS = ("cmake", "ctest", "cpack", "spack", "pip", "python3 -m", "micromamba")
BUILDS += ("build/", "compute-sanitizer")
SCRIPTS = ("./quickstart", "perf/", ".ci/", "tests/")

# Stand-ins for Slurm, so that the batch scripts themselves run.
SLURM = """
sbatch() { SLURM_CPUS_PER_TASK=1 SLURM_JOB_ID=1 bash "$@"; }
srun() { while [[ $1 == -* ]]; do shift; done; "$@"; }
export -f srun
"""
ON_ONE_HOST = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_pml": "ob1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}


def lines_of(block):
    lines = block.replace("\\\n", "").splitlines()
    return [line for line in lines if shlex.split(line, comments=True)]


def shell_snippets():
    for page in PAGES:
        for number, block in enumerate(blocks_of(page, "sh"), 1):
            lines = [line for line in lines_of(block) if not line.startswith(BUILDS + SCRIPTS)]
            if lines:
                yield pytest.param(page, lines, id=f"{page.stem}-{number}")


@pytest.fixture(scope="module")
def program(request):
    return Path(request.config.getoption("--kernos")).resolve()


@pytest.fixture(scope="module")
def demo(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    subprocess.run([program, "demo", folder], capture_output=True, check=True)
    return folder


@pytest.fixture(scope="module")
def samples(demo, tmp_path_factory):
    """Each file that a page may read, by its name."""
    with contextlib.chdir(folder := tmp_path_factory.mktemp("samples")):
        manual_files.write_all()
    files = *filter(Path.is_file, demo.iterdir()), *folder.iterdir()
    return {file.name: file for file in files}


@pytest.fixture(scope="module")
def lacks(program):
    """What this build or machine lacks for a line, or None."""
    build = subprocess.run([program, "info"], capture_output=True, text=True, check=True).stdout
    present = {
        "--backend cuda": "  cuda " in build,
        "mpirun": "MPI: yes" in build,
        "tck2connectome": shutil.which("tck2connectome"),
    }
    return lambda line: next((need for need in present if need in line and not present[need]), None)


@pytest.mark.parametrize(("page", "lines"), shell_snippets())
def test_each_shell_snippet_runs(page, lines, program, demo, samples, lacks, tmp_path):
    script = "\n".join(line for line in lines if not lacks(line))
    if page.name == "README.md":
        shutil.copytree(demo, tmp_path, dirs_exist_ok=True)
    else:
        (tmp_path / "inputs").symlink_to(ROOT / "inputs")
        written = set(re.findall(r"(?:-o|-out_assignments) ([\w.]+)(?![\w.:])", script))
        for name in set(re.findall(r"[\w.]+", script)) & set(samples) - written:
            copy = shutil.copytree if samples[name].is_dir() else shutil.copy
            copy(samples[name], tmp_path / name)

    path = f"{program.parent}:{os.environ['PATH']}"
    run_shell(SLURM + script, cwd=tmp_path, env={**os.environ, **ON_ONE_HOST, "PATH": path})
    for name in re.findall(r" -o ([\w./]+)", "\n".join(re.findall(r"^kernos .*", script, re.M))):
        assert (tmp_path / name).exists()
    if lacking := set(map(lacks, lines)) - {None}:
        pytest.skip(f"all ran but the lines that need {', '.join(lacking)}")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_each_script_that_is_not_run_exists(page):
    programs = [line.split()[0] for block in blocks_of(page, "sh") for line in lines_of(block)]
    scripts = [name for name in programs if name.startswith(SCRIPTS)]
    assert [name for name in scripts if not os.access(ROOT / name, os.X_OK)] == []


def test_each_flag_that_a_job_page_names_exists(kernos):
    table = (ROOT / "docs/command.md").read_text()
    for job in ("label", "measure", "interpolate", "match", "teletext", "forest", "commit"):
        (row,) = re.findall(rf"^\| (`{job}\b.*?) \| \[", table, re.MULTILINE)
        commands = [name.removeprefix(job) for name in re.findall("`(.*?)`", row)]
        usage = "".join(kernos(job, name, "--help").stdout.decode() for name in commands)
        named = re.findall(
            r"(?<![\w-])--\w[\w-]*\w(?![\w*-])", (ROOT / f"docs/{job}.md").read_text()
        )
        assert set(named) - set(re.findall(r"--[\w-]+", usage)) == set(), job


def test_the_programs_shown_are_the_compiled_examples():
    shown = [
        (b, kind) for page in PAGES for kind in EXAMPLES.values() for b in blocks_of(page, kind)
    ]
    scripts = set(ROOT.glob("examples/*.py"))
    in_python = {block for page in PAGES for block in blocks_of(page, "python")}
    assert {file.read_text() for file in scripts} <= in_python
    linked = set(ROOT.glob("examples/droplets.*"))  # too long for a page
    files = [
        *set(ROOT.glob("examples/*")) - scripts - linked,
        ROOT / "tests/unit/contributing_test.cpp",
    ]
    compiled = [(file.read_text(), EXAMPLES[file.suffix]) for file in files]
    assert sorted(shown) == sorted(compiled)


@pytest.mark.parametrize("page", PAGES + TUTORIALS, ids=lambda page: page.stem)
def test_each_link_leads_to_a_file_and_a_heading(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for name, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], anchor
