"""Finds what a manifest's locations name, without reading any rows."""

from collections.abc import Sequence

from xgbjob import limits
from xgbjob.sources.source import Source
from xgbjob.sources.synthetic import SyntheticSource
from xgbjob.storage.files import InputFile
from xgbjob.storage.listing import Listing
from xgbjob_api.faults import invalid_data
from xgbjob_api.locations import parts

Input = Source | InputFile
"""A file becomes a source only once it is opened, which a run whose fingerprint has not changed never does."""


def discover(locations: Sequence[str], field: str, listing: Listing) -> list[Input]:
    """Each input once, in the order of `locations`, and within one in the order of their names."""
    found: dict[str, Input] = {}
    for location in locations:
        inputs = [SyntheticSource(location)] if parts(location)[0] == "sample" else listing.files(location, field)
        found |= {identity(each): each for each in inputs}
        if len(found) > limits.FILES:
            break
    listing.refuse_tables(field)
    if len(found) > limits.FILES:
        raise invalid_data(f"{field} names more than {limits.FILES:,} files, which is the limit; merge some")
    return list(found.values())


def identity(found: Input) -> str:
    """The same for two names of one input."""
    return (isinstance(found, InputFile) and found.same_as) or found.location
