"""Shows Doxygen a header as its reader should see it.

Each KERNOS_OPTION becomes the member that it declares, with its help and its range as a comment.
Deduction guides, moves and default comparisons, which need no entry, are left out.
The rest is put in a group that is named after the header, since Breathe cannot tell apart the
files of one name in different folders.
"""

import re
import sys
from pathlib import Path

OPTION = re.compile(
    r"(?P<comment>(?:^ *///.*\n)*) *KERNOS_OPTION\(\s*(?P<type>[^,]+),\s*(?P<name>\w+),\s*"
    r'(?P<default>[^"]+),\s*(?P<help>(?:"[^"]*"\s*)+)(?P<limits>[^;]*)\);',
    re.MULTILINE,
)
ROUTINE = re.compile(
    r"^template <.*>\n(\w+)\([^;]*-> \1<.*>;"  # a deduction guide
    r"|^.*&&\) noexcept.*;"  # a move
    r"|^.*operator==.* = default;"
    r"|^namespace .*\n(?:[^(\n]+\n){1,2}}$",  # a forward declaration, whose end has no comment
    re.MULTILINE,
)


def member(option: re.Match[str]) -> str:
    text = "".join(re.findall(r'"([^"]*)"', option["help"])) + "."
    limits = dict(re.findall(r"\.(\w+) =\s*([^,]+)", option["limits"]))
    bounds = [
        f"at {end} {limits[end]}"
        for end in ("least", "most")
        if "unlimited" not in limits.get(end, "unlimited")
    ]
    if "positive" in limits:
        bounds.append("above 0")
    if bounds:
        text += f" Values must be {' and '.join(bounds)}."
    text = re.sub(r"[\\@<>&#%]", r"\\\g<0>", text)
    declaration = f"{option['type']} {option['name']} = {option['default']};"
    return f"\n  /// {text}\n{option['comment']}  {declaration}"


def grouped(source: str, group: str) -> str:
    """The group is closed round each line that opens or closes a namespace, to keep those out."""
    begin, end = f"\n\n/// @addtogroup {group}\n/// @{{\n\n", "\n\n/// @}\n\n"
    source = re.sub(r"(?m)^(}  // )?namespace\b.*", lambda line: end + line[0] + begin, source)
    return source.replace("#include", begin + "#include", 1) + end


header = Path(sys.argv[1])
name = re.sub(r"\W", "_", str(header).rpartition("include/")[2])
print(grouped(ROUTINE.sub("", OPTION.sub(member, header.read_text())), name))
