"""Reads a hardware fault's id from a line, with the shapes in fault_lines.toml."""

import re
import tomllib
from functools import cache
from typing import Any, Final

import re2
from msgspec import Struct

from ascendlog.pipeline.diagnosis.codes.catalogue import DATA
from ascendlog.pipeline.diagnosis.codes.fault_ids import is_notice, spell_fault

_SEVERITY: Final = re.compile(r"\b[Ss]everity[=:] ?(?:0x)?(\d)\b")
# The chip calls severity 0 "OK". The device plugin also writes Severity:0 for faults that it adds.
_is_cleared: Final = re.compile(r"\b[Aa]ssertion[=:] ?(?:(?:0x)?0\b|recover)|\bseverity=0\b").search
_DEVICE_SIDE: Final = 0x8000_0000


class FaultEvent(Struct, frozen=True, omit_defaults=True, gc=False):
    code: str
    severity: int | None = None
    logical_device: int | None = None
    is_raised: bool = True
    """False for a recovery, a notice, or a line that only mentions an earlier fault."""
    is_remote: bool = False
    """The fault is on another host, which the line does not name."""
    others: tuple[str, ...] = ()
    """More ids on the same line."""


def read_fault(line: str) -> FaultEvent | None:
    any_shape, shapes = _shapes()
    positions = any_shape.Match(line)
    if not positions:
        return None
    pattern, shape = shapes[min(positions)]
    found = pattern.search(line).groupdict()
    if "unit" in found:
        unit, sensor, event = int(found["unit"], 16), int(found["sensor"], 16), found["event"]
        number = int(event, 16 if "x" in event else 10)
        found["id"] = hex(_DEVICE_SIDE | unit << 17 | sensor << 9 | number)
    written = found.get("id") or shape["id"]
    ids = [written] if written.startswith("[") else written.split()
    codes = [code for each in ids if (code := spell_fault(each, shape.get("is_bmc", False)))]
    if not codes:
        return None
    severity = _SEVERITY.search(line)
    return FaultEvent(
        code=codes[0],
        severity=int(severity[1]) if severity else None,
        logical_device=int(found["logical"]) if "logical" in found else None,
        is_raised=shape.get("is_raised", True) and not (_is_cleared(line) or is_notice(codes[0])),
        is_remote=shape.get("is_remote", False),
        others=tuple(codes[1:]),
    )


def fault_patterns() -> list[str]:
    """A line that matches none of these holds no fault id."""
    return [shape["pattern"] for _, shape in _shapes()[1]]


@cache
def _shapes() -> tuple[Any, list[tuple[Any, dict[str, Any]]]]:
    """One pass over a line finds its shape. Most lines have none, and need no more."""
    shapes = tomllib.loads((DATA / "fault_lines.toml").read_text("utf-8"))["shape"]
    any_shape = re2.Set.SearchSet()
    for shape in shapes:
        any_shape.Add(shape["pattern"])
    any_shape.Compile()
    return any_shape, [(re2.compile(shape["pattern"]), shape) for shape in shapes]
