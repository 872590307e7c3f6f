"""Settles, from its samples in many sources, what kind a column is and how its values are named."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from xgbjob.sources.text import dates
from xgbjob.sources.text.booleans import TRUTH, are_booleans, is_flag, pair_of
from xgbjob.sources.text.codes import are_codes, padded_lengths, spell_a_number_twice
from xgbjob.sources.text.inference import ColumnSample
from xgbjob_api.data import ColumnKind
from xgbjob_api.result import Spelling


@dataclass
class Survey:
    samples: Sequence[ColumnSample]
    """Those that have values, in the sources' order, which has the training files first."""

    @cached_property
    def kind(self) -> ColumnKind:
        kinds = {sample.kind for sample in self.samples}
        numeric = [sample for sample in self.samples if sample.kind in ("number", "integer", "yyyymmdd")]
        if kinds == {"boolean"}:
            return "boolean"
        if self._is_flag:
            is_typed = self.samples[0].kind != "text" and all(name.lower() in TRUTH for name in self._names)
            return "boolean" if is_typed else "flag"
        if numeric and self._are_codes:
            return "code"
        if "integer" in kinds and all(sample.is_whole for sample in numeric):
            return "integer"
        undated = [sample for sample in numeric if sample.kind != "yyyymmdd"]
        if kinds & {"yyyymmdd", "datetime"} and all(sample.numbers.is_in(dates.NO_DATE).all() for sample in undated):
            as_dates: ColumnKind = "datetime" if "datetime" in kinds else "yyyymmdd"
            return common_kind(as_dates if sample in numeric else sample.kind for sample in self.samples)
        return common_kind("number" if sample in numeric else sample.kind for sample in self.samples)

    def spelling(self, kind: ColumnKind) -> Spelling:
        """For a column that is read as text of this kind."""
        if kind == "flag":
            return Spelling(booleans=self.booleans)
        lengths = {length for sample in self.samples for length in padded_lengths(sample.text)}
        return Spelling(
            digits=lengths.pop() if len(lengths) == 1 else None,
            verbatim=any(sample.is_stored_as_text and spell_a_number_twice(sample.text) for sample in self.samples),
        )

    @property
    def has_leading_zeros(self) -> bool:
        return any(padded_lengths(sample.text) for sample in self.samples)

    @property
    def are_digits(self) -> bool:
        """Whether they are plain digits, as codes are."""
        texts = (sample.text for sample in self.samples)
        return all(text.str.contains(r"^-?[0-9]+$").all() for text in texts)

    @property
    def booleans(self) -> tuple[str, str]:
        """False and true, as the first source mostly spells them."""
        spelt = (name for sample in self.samples for name, _ in (sample.few_names or Counter()).most_common())
        return pair_of(next((name for name in spelt if name.lower() in TRUTH), "true"))

    @cached_property
    def _names(self) -> Counter[str]:
        """Empty, unless every sample has few."""
        counts = [sample.few_names for sample in self.samples]
        return Counter() if None in counts else sum(filter(None, counts), Counter())

    @property
    def _is_flag(self) -> bool:
        if not any(name.isalpha() and name.lower() in TRUTH for name in self._names):
            return False
        each = [sample.few_names or Counter() for sample in self.samples]
        return is_flag(self._names) or (all(map(are_booleans, each)) and any(map(is_flag, each)))

    @property
    def _are_codes(self) -> bool:
        if not self._names or any(sample.kind == "datetime" for sample in self.samples):
            return False
        words = {word: self._names[word] for sample in self.samples for word in sample.words}
        return are_codes({number for sample in self.samples for number in sample.numbers}, words)


def common_kind(kinds: Iterable[ColumnKind | None]) -> ColumnKind:
    """One kind for a column across sources. Where they differ, the minority's values show up as unreadable."""
    votes = Counter(kind for kind in kinds if kind)
    if "text" in votes and "number" in votes:
        # Codes such as 7 and 7B are text. A file of real numbers that are mostly unreadable is not.
        return "text" if votes["text"] > votes["number"] else "number"
    return votes.most_common(1)[0][0] if votes else "number"
