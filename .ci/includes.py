"""Checks that includes point one way, and that headers stay cheap to compile."""

import re
from collections.abc import Iterator

# Within `sim`, a folder includes only those before it.
SIM = ["engine", "fabric", "kernels", "devices", "runtime", "programs", "workloads", "study", "cli"]

# What each room may include besides itself. A file is in the first room that holds it.
ROOMS: dict[str, list[str]] = {
    "models/spec/": [],
    "models/": [],
    "topologies/": ["models/"],
    "viz/": ["models/spec/"],
    **{
        f"sim/{name}/": ["models/", "topologies/", "viz/", *(f"sim/{lower}/" for lower in SIM[:i])]
        for i, name in enumerate(SIM)
    },
    "tests/": ["models/", "topologies/", "viz/", "sim/"],
}
TOP_FOLDERS = sorted({room.split("/")[0] for room in ROOMS})

INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')
HEAVY = re.compile(r"nlohmann/json\.hpp|boost/graph/|simgrid[/.]|xbt[/.]")
# The glue to SimGrid may need it in headers of its own, which no other room's header may include.
ENGINE = "sim/engine/"


def includes(text: str) -> Iterator[tuple[int, str, bool]]:
    """Each include's line number, its target, and whether that is a file of this project."""
    for number, line in enumerate(text.splitlines(), 1):
        if match := INCLUDE.match(line):
            yield number, match[2], match[1] == '"' or match[2].split("/")[0] in TOP_FOLDERS


def private_headers(sources: dict[str, str]) -> set[str]:
    """The engine's headers that bring in a heavy library, directly or through each other."""
    private: set[str] = set()
    while more := {
        path
        for path, text in sources.items()
        if path.startswith(ENGINE) and path not in private
        if any(HEAVY.match(target) or target in private for _, target, _ in includes(text))
    }:
        private |= more
    return private


def direction_problem(room: str, target: str) -> str | None:
    if target.split("/")[0] not in TOP_FOLDERS or ".." in target:
        return f"write the path of {target} from the root"
    allowed = [room, *ROOMS[room]]
    if not target.startswith(tuple(allowed)):
        return f"{room} may not include {target}, only {', '.join(allowed)}"
    return None


def problems(sources: dict[str, str]) -> Iterator[str]:
    """Takes the text of each file by its path from the root. A problem starts with its path."""
    private = private_headers(sources)
    for path, text in sources.items():
        room = next((room for room in ROOMS if path.startswith(room)), None)
        if room is None:
            yield f"{path}: is in no room; add its folder to .ci/includes.py"
            continue
        stays_light = path.endswith(".hpp") and room != ENGINE
        for number, target, ours in includes(text):
            if stays_light and (HEAVY.match(target) or target in private):
                yield f"{path}:{number}: {target} is slow to compile; include it in a .cpp file"
            elif ours and (problem := direction_problem(room, target)):
                yield f"{path}:{number}: {problem}"
