"""The tables of options, read from the public headers and not from any interface."""

import re
from pathlib import Path

SOURCE = "".join(f.read_text() for f in (Path(__file__).parents[1] / "include").rglob("*.hpp"))
BODIES = dict(re.findall(r"^struct (\w+) \{\n(.*?)^\};", SOURCE, re.DOTALL | re.MULTILINE))
ROW = re.compile(r"KERNOS_OPTION\([^,]+,\s+(\w+),.*?\);$", re.DOTALL | re.MULTILINE)
TABLES = {name: rows for name, body in BODIES.items() if (rows := ROW.findall(body))}
