"""What a release stored opens whole in every later one. Add a folder for each format, and never edit one.

Each holds a result, its model, and some synthetic rows as that release scored them.
"""

import json
from pathlib import Path

import polars as pl
import pytest

from tests.job.support import predictions, saved
from xgbjob.storage.published import open_published


@pytest.mark.parametrize("folder", sorted(Path(__file__).with_name("stored").iterdir()), ids=lambda path: path.name)
def test_a_stored_run_opens_whole_and_predicts_as_it_did(folder, tmp_path):
    stored = json.loads((folder / "result.json").read_text())
    assert open_published(str(folder))[0].model_dump(mode="json", exclude_unset=True) == stored
    expected = pl.read_csv(folder / "scored.csv")
    added = pl.selectors.starts_with("prediction", "probability")
    scored = predictions(folder, saved(tmp_path / "rows.csv", expected.drop(added)), tmp_path)
    assert scored.select(added).to_numpy() == pytest.approx(expected.select(added).to_numpy(), abs=1e-6)
