"""Runs clang-tidy on every source of a build tree that has not already passed as it is."""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "kernos-tidy"
ROOT = Path(__file__).resolve().parents[1]


def fingerprint(entry: dict[str, str]) -> str:
    """Covers the checks, the flags and every file included, wherever the checkout lies."""
    command = shlex.split(entry["command"])
    command = command[: command.index("-o")]
    rule = subprocess.check_output([*command, "-M", entry["file"]], cwd=entry["directory"])
    digest = hashlib.sha256(subprocess.check_output(["clang-tidy", "--version"]))
    digest.update(" ".join(command).replace(str(ROOT), "").encode())
    for name in [str(ROOT / ".clang-tidy"), *shlex.split(rule.decode().replace("\\\n", ""))[1:]]:
        digest.update(Path(entry["directory"], name).read_bytes())
    return digest.hexdigest()


def passes(entry: dict[str, str]) -> bool:
    mark = PASSED / fingerprint(entry)
    if mark.exists():
        return True
    command = ["clang-tidy", "--quiet", "-p", sys.argv[1], entry["file"]]
    finished = subprocess.run(command, capture_output=True, text=True)
    if finished.returncode == 0:
        mark.touch()
    else:
        print(finished.stdout + finished.stderr, flush=True)
    return finished.returncode == 0


def main() -> None:
    PASSED.mkdir(parents=True, exist_ok=True)
    entries = json.loads(Path(sys.argv[1], "compile_commands.json").read_text())
    # Fortran has no such linter, and nanobind's own sources are not ours.
    entries = [
        e for e in entries if Path(e["file"]).suffix != ".f90" and "/nanobind/" not in e["file"]
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(passes, entries))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
