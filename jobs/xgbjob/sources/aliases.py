"""Matches column names across files and manifests, whatever their letter case and spelling."""

import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache


@lru_cache(maxsize=2**16)
def _fold(name: str) -> str:
    folded = " ".join(unicodedata.normalize("NFC", name).casefold().replace("_", " ").split())
    return folded or name


class ColumnAliases:
    def __init__(self, others: Mapping[str, Iterable[str]]) -> None:
        self._canonical = {_fold(other): name for name, aliases in others.items() for other in (name, *aliases)}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ColumnAliases) and self._canonical == other._canonical

    def canonical(self, name: str) -> str:
        return self._canonical.get(_fold(name), name)

    def key(self, name: str) -> str:
        """Equal for two names of one column."""
        return _fold(self.canonical(name))
