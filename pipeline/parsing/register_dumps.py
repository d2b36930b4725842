"""Finds the register dumps in a chunk. Firmware prints thousands of their lines at a fault."""

import re
from collections.abc import Iterator
from typing import Final

from ascendlog.pipeline.parsing.chunk_lines import ChunkLines

_MARK: Final = b"<exception_print>"
# The lines have no further colon and no parenthesis, so they cannot hold a header or change the
# mode of their record.
_REST: Final = rb"(?: 0x[0-9a-f]++:|)[ -'*-9;-~]*+\n"
# The start of the line is checked after the mark, because `re` finds a leading literal quickly.
_DUMP: Final = re.compile(rb"%b(?<![^\n]%b)%b(?:%b%b)*" % (_MARK, _MARK, _REST, _MARK, _REST))


def split_dumps(chunk: ChunkLines) -> Iterator[tuple[ChunkLines, bool]]:
    """Cuts the chunk into dumps and the text between them, and says which part is a dump."""
    data = chunk.data
    if _MARK not in data:
        yield chunk, False
        return
    edges = [edge for dump in _DUMP.finditer(data) for edge in dump.span()]
    start = row = 0
    for number, stop in enumerate([*edges, len(data)]):
        if start < stop:
            end = row + data.count(b"\n", start, stop - 1) + 1
            columns = chunk.lines[row:end], chunk.offsets[row:end], chunk.numbers[row:end]
            yield ChunkLines(data[start:stop], *columns), number % 2 == 1
            start, row = stop, end
