"""The inputs of a run, on their two sides."""

from dataclasses import dataclass

from xgbjob.sources.discovery import Input, discover, identity
from xgbjob.storage.listing import Listing, by_name
from xgbjob_api.data import Data
from xgbjob_api.faults import invalid_data
from xgbjob_api.runs import digest


@dataclass(frozen=True)
class Inputs:
    train: list[Input]
    evaluation: list[Input]
    warnings: tuple[str, ...] = ()

    @property
    def fingerprint(self) -> str:
        return digest([[each.fingerprint for each in side] for side in (self.train, self.evaluation)])


def find_inputs(data: Data) -> Inputs:
    listing = Listing()
    train = by_name(discover(data.train, "data.train", listing))
    if window := data.window:
        if len(train) <= window.evaluation:
            raise invalid_data(f"data.window needs more than {window.evaluation} files; data.train has {len(train)}")
        return Inputs(train[: -window.evaluation][-window.train :], train[-window.evaluation :], listing.warnings)
    evaluation = by_name(discover(data.evaluation or [], "data.evaluation", listing))
    trained_on = {identity(file) for file in train}
    for file in evaluation:
        if identity(file) in trained_on:
            raise invalid_data(f"{file} is in both data.train and data.evaluation; remove it from one")
    return Inputs(train, evaluation, listing.warnings)
