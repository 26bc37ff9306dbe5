"""The harnesses still build, and still get past the headers of their seeds."""

import subprocess

import pytest

from fuzz.seeds import SEEDS, write_seeds


@pytest.mark.parametrize("harness", SEEDS)
def test_every_seed_is_read(request, tmp_path, harness):
    program = request.config.getoption("--build") / "bin/kernos_fuzz_replay"
    if not program.exists():
        pytest.skip(f"{program} is not built")
    write_seeds(harness, tmp_path)
    seeds = sorted(tmp_path.iterdir())
    said = subprocess.check_output([program, f"--harness={harness}", *seeds], text=True)
    assert said.splitlines() == ["read"] * len(seeds)
