"""Shows in one pass that a line below ERROR says nothing to diagnosis. Nearly all are such."""

from functools import lru_cache

import re2

from ascendlog.pipeline.diagnosis.classify.hccl import SIGNAL_PATTERNS, read_signal
from ascendlog.pipeline.diagnosis.classify.signatures import AUTOMATON_BYTES, Signatures
from ascendlog.pipeline.diagnosis.codes.extract import CODE_PATTERNS, find_codes
from ascendlog.pipeline.diagnosis.codes.fault_lines import fault_patterns, read_fault


class HarmlessLines:
    """This is far quicker than all signatures, whose large automaton is built as lines need it."""

    def __init__(self, signatures: Signatures) -> None:
        faults = [signature.pattern for signature in signatures if signature.any_level]
        options = re2.Options()
        options.max_mem = AUTOMATON_BYTES
        self._faults = len(faults)
        self._patterns = re2.Set.SearchSet(options)
        for pattern in (*faults, *CODE_PATTERNS, *SIGNAL_PATTERNS, *fault_patterns()):
            self._patterns.Add(pattern)
        self._patterns.Compile()

    def is_harmless(self, line: str) -> bool:
        text = line.strip()
        if "\\n" in text:
            return False
        positions = self._patterns.Match(text.encode())
        if not positions:
            return True
        if min(positions) < self._faults:
            return False
        return not (find_codes(text) or read_signal(text) or read_fault(text))


@lru_cache(maxsize=4)
def harmless_lines(signatures: Signatures) -> HarmlessLines:
    """A consumer has an engine for each partition, and they must share the automaton's memory."""
    return HarmlessLines(signatures)
