"""Deals files out to workers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xgbjob.sources.catalog import Source
from xgbjob.sources.table import Portion


@dataclass(frozen=True)
class Split:
    """The rows that fall to a range of one file's bytes."""

    source: Source
    start: int
    stop: int

    def portions(self) -> Iterator[Portion]:
        return self.source.portions(self.start, self.stop)


def share(sources: Sequence[Source], rank: int, workers: int) -> list[Split]:
    """Lays the files end to end, and gives one worker its equal stretch of them."""
    total = sum(source.table.file.size for source in sources)
    first, last = total * rank // workers, total * (rank + 1) // workers
    splits, offset = [], 0
    for source in sources:
        size = source.table.file.size
        start, stop = max(first - offset, 0), min(last - offset, size)
        if start < stop:
            splits.append(Split(source, start, stop))
        offset += size
    return splits
