"""Random file actions against a model: every numbered line arrives whole, and once."""

import os
import random
import re
import shutil
from collections import Counter
from itertools import count

import pytest

from tests.support.files import append, compress, numbered

BANNERS = (b"", b"starting\n", b"12:00:00 a header that every file has\n" * 40)


class Log:
    """One job's log, with a writer, logrotate and an operator who cleans up."""

    def __init__(self, path, banner, numbers, ticks):
        self.path = path
        self.written = []
        self._banner, self._numbers, self._ticks = banner, numbers, ticks
        self._half = b""
        self._rotations = count(1)
        self._rotated = []
        self._append(path, banner)

    def write(self, lines):
        text = self._half + self._lines(lines)
        cut = len(text) - self.written[-1] % 3 * 5
        self._append(self.path, text[:cut])
        self._half = text[cut:]

    def rename(self, look):
        self.finish_line()
        rotated = self.path.rename(self._next_name())
        self._append(self.path, self._banner)
        look()
        self._append(rotated, self._lines(2))

    def copytruncate(self, look):
        self.finish_line()
        copy = self._next_name()
        shutil.copyfile(self.path, copy)
        self._append(copy, b"")
        look()
        self._truncate()

    def compress(self, look):
        if self._rotated:
            rotated = self._rotated.pop(0)
            compress(rotated, keep=True)
            look()
            rotated.unlink()

    def discard(self, read, delete):
        self.finish_line()
        read()
        if delete:
            self.path.unlink()
        self._truncate()

    def finish_line(self):
        self._append(self.path, self._half)
        self._half = b""

    def _truncate(self):
        self.path.write_bytes(b"")
        self._append(self.path, self._banner)

    def _lines(self, lines):
        numbers = [next(self._numbers) for _ in range(lines)]
        self.written += numbers
        return b"".join(map(numbered, numbers))

    def _next_name(self):
        self._rotated.append(self.path.with_name(f"{self.path.name}.{next(self._rotations)}"))
        return self._rotated[-1]

    def _append(self, path, text):
        append(path, text)
        # The kernel's clock is too coarse to order actions that follow each other this fast.
        tick = next(self._ticks)
        os.utime(path, (tick, tick))


def play(seed, folder, follower):
    chance = random.Random(seed)
    banner, numbers, ticks = chance.choice(BANNERS), count(), count(1)
    logs = [Log(folder / name, banner, numbers, ticks) for name in ("a.log", "b.log")]

    def look():
        if chance.random() < 0.5:
            follower.read()

    actions = [
        *[lambda log: log.write(chance.randint(1, 40))] * 4,
        lambda log: log.rename(look),
        lambda log: log.copytruncate(look),
        lambda log: log.compress(look),
        lambda log: log.discard(follower.settle, delete=chance.random() < 0.5),
        lambda log: follower.read(),
        lambda log: follower.settle(),
        lambda log: follower.restart(),
        lambda log: follower.restart(saved=False),
    ]
    for _ in range(60):
        chance.choice(actions)(chance.choice(logs))
    for log in logs:
        log.finish_line()
    follower.settle()
    return [number for log in logs for number in log.written]


@pytest.mark.parametrize(
    "seed", [*range(40), *(pytest.param(n, marks=pytest.mark.soak) for n in range(40, 1000))]
)
def test_every_line_arrives_once(seed, tmp_path, follow):
    follower = follow(tmp_path)

    written = play(seed, tmp_path, follower)

    arrived = Counter(
        line
        for text in follower.streams.texts
        for line in text.splitlines(keepends=True)
        if not re.search(b"starting|a header", line)
    )
    assert arrived == Counter(map(numbered, written))
