"""What each row is told."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from contenders import Contender

T = TypeVar("T")


@dataclass(frozen=True)
class Plan:
    contenders: list[Contender]
    rounds: int
    scratch: Path

    def interleave(self, entrants: Sequence[T]) -> Iterator[T]:
        """Each of them once a round, with a different one first each time."""
        for round_ in range(self.rounds):
            first = round_ % len(entrants)
            yield from (*entrants[first:], *entrants[:first])
