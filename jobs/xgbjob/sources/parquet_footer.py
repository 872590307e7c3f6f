"""What a Parquet file's footer says of its rows: where they can be cut, and how much memory they may decode to.

Its sizes are those of the encoded values. A dictionary or a shared prefix repeats a text of any length in a few bits.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate

import pyarrow.parquet as pq

_HARMLESS_BYTES = 64 * 2**20
_SMALL_DICTIONARY_BYTES = 4 * 2**20
_LARGE_BYTES = 256 * 2**20
_INDEX_BYTES = 4
_USUAL_COMPRESSION = 20

Longest = Callable[[int, int], int]
"""The bytes of the longest text in the dictionary of a row group's leaf column."""


@dataclass(frozen=True)
class Decoding:
    """How to decode some columns of some rows."""

    height: int
    """The rows of a block."""
    dictionaries: list[int]
    """The leaf columns to leave dictionary-encoded, so that a text is held once however many rows have it."""
    in_steps: bool
    """Whether `height` rows could be too large, so that a few must be decoded and measured at a time."""


@dataclass(frozen=True)
class Footer:
    metadata: pq.FileMetaData
    bounds: list[int]
    """The first row of each row group, and then the number of rows."""
    leaves: dict[str, list[int]]
    """The leaf columns of each column."""
    uneven: dict[int, tuple[bool, int]]
    """For the leaves of texts and lists: whether it is a plain column of texts, and the least bytes of a value."""

    @classmethod
    def of(cls, parquet: pq.ParquetFile) -> "Footer":
        metadata, leaves, uneven = parquet.metadata, defaultdict(list), {}
        for at, (name, *below) in enumerate(parquet.reader.column_paths):
            leaves[name].append(at)
            leaf = parquet.schema.column(at)
            if leaf.max_repetition_level or leaf.physical_type.endswith("BYTE_ARRAY"):
                is_text = leaf.physical_type == "BYTE_ARRAY" and leaf.logical_type.type in ("STRING", "ENUM", "NONE")
                uneven[at] = is_text and not below and not leaf.max_repetition_level, max(8, leaf.length)
        heights = (metadata.row_group(at).num_rows for at in range(metadata.num_row_groups))
        return cls(metadata, list(accumulate(heights, initial=0)), dict(leaves), uneven)

    def cuts(self, first: int, last: int, apart: int) -> list[int]:
        """Rows from `first` to `last`. Those between them start a row group."""
        cuts = [first]
        for bound in self.bounds:
            if cuts[-1] + apart <= bound < last:
                cuts.append(bound)
        return [*cuts, last]

    def groups(self, rows: range) -> range:
        return range(bisect_right(self.bounds, rows.start) - 1, bisect_left(self.bounds, rows.stop))

    def leaves_of(self, names: Sequence[str]) -> list[int]:
        return [leaf for name in dict.fromkeys(names) for leaf in self.leaves[name]]

    def width(self, names: Sequence[str]) -> int:
        """About how many values a row has in these columns, with each of a list's counted."""
        if not self.bounds[-1]:
            return len(names)
        group = self.metadata.row_group(self.groups(range(1)).start)
        return sum(
            group.column(leaf).num_values // group.num_rows if leaf in self.uneven else 1
            for leaf in self.leaves_of(names)
        )

    def decoding(self, names: Sequence[str], rows: range, height: int, longest: Longest | None = None) -> Decoding:
        """Without `longest`, any dictionary that is decoded is taken to hold long texts."""
        groups = self.groups(rows)
        dictionaries, in_steps, expected = [], False, 0
        mixed: list[tuple[int, int]] = []
        for leaf in filter(self.uneven.__contains__, self.leaves_of(names)):
            is_text, value_bytes = self.uneven[leaf]
            chunks = [self.metadata.row_group(group).column(leaf) for group in groups]
            if is_text and all(map(_is_mostly_indices, chunks)):
                dictionaries.append(leaf)
                continue
            sizes = [max(chunk.total_uncompressed_size, chunk.num_values * value_bytes) for chunk in chunks]
            in_steps |= any(_may_hide_its_size(*each, is_text) for each in zip(chunks, sizes, strict=True))
            expected += sum(sizes) * height // max(height, self.bounds[groups.stop] - self.bounds[groups.start])
            if is_text:
                mixed += [
                    (group, leaf) for group, chunk in zip(groups, chunks, strict=True) if _is_dictionary_encoded(chunk)
                ]
        in_steps = (
            in_steps
            or expected > _HARMLESS_BYTES
            or any(not longest or longest(*each) * height > _LARGE_BYTES for each in mixed)
        )
        return Decoding(height, dictionaries, in_steps)


def _is_dictionary_encoded(chunk: pq.ColumnChunkMetaData) -> bool:
    return any(encoding.endswith("DICTIONARY") for encoding in chunk.encodings)


def _is_mostly_indices(chunk: pq.ColumnChunkMetaData) -> bool:
    """A writer gives up a dictionary that grows large. pyarrow would then build one of all the values, slowly."""
    if not _is_dictionary_encoded(chunk) or any(encoding.startswith("DELTA") for encoding in chunk.encodings):
        return False
    size, indices = chunk.total_uncompressed_size, _INDEX_BYTES * chunk.num_values
    dictionary = chunk.data_page_offset - chunk.dictionary_page_offset if chunk.has_dictionary_page else 0
    is_large = size <= _LARGE_BYTES and chunk.total_compressed_size - dictionary <= indices
    return bool(size <= _SMALL_DICTIONARY_BYTES or is_large)


def _may_hide_its_size(chunk: pq.ColumnChunkMetaData, size: int, is_text: bool) -> bool:
    """Whether some of its rows may decode to far more than their share."""
    if chunk.physical_type == "BYTE_ARRAY":
        if "DELTA_BYTE_ARRAY" in chunk.encodings or (_is_dictionary_encoded(chunk) and not is_text):
            return True
    elif not chunk.path_in_schema.count("."):
        return False
    return bool(size > max(_HARMLESS_BYTES, _USUAL_COMPRESSION * chunk.total_compressed_size))
