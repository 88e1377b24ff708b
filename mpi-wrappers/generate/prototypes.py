"""Reads function prototypes from a preprocessed mpi.h."""

import re
from typing import Dict, List, NamedTuple

PROTOTYPE = re.compile(r"\b(int|MPI_Aint)\s+(MPI_\w+)\s*\(([^()]*)\)")
PARAMETER = re.compile(r"((?:const\s+)?\w+[\s*]*(?:const\b[\s*]*)?)(\w*)\s*((?:\[\d*\])*)")


class Parameter(NamedTuple):
    type: str  # such as "const MPI_Comm*"
    suffix: str  # such as "[]"


class Prototype(NamedTuple):
    result: str
    parameters: List[Parameter]


def parse_parameter(text: str) -> Parameter:
    match = PARAMETER.fullmatch(text.strip())
    if not match:
        raise SystemExit(f"mpi.h: cannot read the parameter '{text.strip()}'")
    return Parameter(re.sub(r"\s*\*\s*", "*", " ".join(match.group(1).split())), match.group(3))


def read_prototypes(path: str) -> Dict[str, Prototype]:
    with open(path, encoding="utf-8", errors="replace") as file:
        header = re.sub(r"(?m)^#.*$", "", file.read())
    return {
        name: Prototype(
            result,
            [parse_parameter(p) for p in listed.split(",") if p.strip() not in ("void", "...")],
        )
        for result, name, listed in PROTOTYPE.findall(header)
    }
