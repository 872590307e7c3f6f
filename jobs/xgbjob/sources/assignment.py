"""Deals sources out to workers."""

from collections.abc import Iterator, Sequence

from xgbjob.sources.reader import Reader


def assign(readers: Sequence[Reader], rank: int, workers: int) -> Iterator[tuple[Reader, range]]:
    """Lays the sources' weights end to end, and gives one worker the parts that lie in its equal stretch of them."""
    total = sum(reader.source.weight for reader in readers)
    first, last = total * rank // workers, total * (rank + 1) // workers
    offset = 0
    for reader in readers:
        if part := range(max(first - offset, 0), min(last - offset, reader.source.weight)):
            yield reader, part
        offset += reader.source.weight
