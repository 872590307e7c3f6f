"""A published model with its features: typed columns in, predictions out. It goes by its signature alone."""

import threading
from collections import Counter
from collections.abc import Sequence
from typing import Self

import numpy as np
import polars as pl
import xgboost
from numpy.typing import NDArray

from xgbjob.evaluation.tasks import task_named
from xgbjob.features.expressions import Expressions
from xgbjob.features.layouts import common_layout
from xgbjob.features.lists import check_list_lengths
from xgbjob.features.matrix import matrix
from xgbjob.features.vocabulary import Vocabulary
from xgbjob.model.loading import open_published
from xgbjob.model.migration import naming_of
from xgbjob.sources.aliases import ColumnAliases
from xgbjob.sources.catalog import Catalog
from xgbjob.sources.columns import Columns
from xgbjob.sources.reader import Reader
from xgbjob_api.faults import invalid_data
from xgbjob_api.result import RULES, Signature


def expressions_of(signature: Signature) -> Expressions:
    expressions = Expressions(signature.derive, signature.columns, ColumnAliases(naming_of(signature).aliases))
    return expressions.typed_as(signature.columns, signature.spellings, signature.rules)


class Scorer:
    """Safe to use from several threads."""

    def __init__(
        self, signature: Signature, model: bytes, *, run_id: str = "", threads: int = 1, also_read: Sequence[str] = ()
    ) -> None:
        """`threads` is how many XGBoost may use in one call. `also_read` are columns of the signature."""
        if signature.rules > RULES:
            raise invalid_data(f"the model was trained by a later release (rules: {signature.rules}); upgrade xgbjob")
        self.signature = signature
        self.run_id = run_id
        self.naming = naming_of(signature)
        self.unseen: Counter[str] = Counter()
        """For each categorical feature, how many values the model had not been trained on."""
        self._counting = threading.Lock()
        self._expressions = expressions_of(signature)
        used = [*(feature.column for feature in signature.features), *also_read]
        read, self._derived = self._expressions.dependencies(used)
        self.kinds = {name: signature.columns[name] for name in read}
        """The columns that it needs."""
        self._vocabularies = {
            f.name: Vocabulary(f.categories, first_rules=signature.rules == 1)
            for f in signature.features
            if f.categories is not None
        }
        self._booster = xgboost.Booster({"nthread": threads}, model_file=bytearray(model))

    @classmethod
    def load(cls, location: str, threads: int = 1) -> Self:
        """The model at a job's output location, a run's folder, or a result file."""
        result, model = open_published(location)
        return cls(result.signature, model, run_id=result.run_id, threads=threads)

    def readers(self, catalog: Catalog) -> list[Reader]:
        """The catalog's sources, each read for the columns that the model needs, under the names that it knows."""
        catalog = catalog.with_aliases(ColumnAliases(self.naming.aliases))
        layout = common_layout(self.naming.layouts, catalog)
        if layout and layout != self.signature.layout:
            raise invalid_data(
                f"{catalog.sources[0]} has the {layout} layout, but the model was trained on the"
                f" {self.signature.layout} layout, whose features differ"
            )
        check_list_lengths(catalog, self.signature.list_lengths)
        return catalog.readers(self.kinds, self.signature)

    def score(self, columns: Columns, height: int) -> list[pl.Series]:
        """The output columns: `prediction`, and those that the task adds."""
        return task_named(self.signature.task).outputs(self.predict(columns, height), self.signature.classes)

    def predict(self, columns: Columns, height: int) -> NDArray[np.float32]:
        """As XGBoost gives them."""
        columns = self.with_derived(columns, height)
        features = matrix(self.signature.features, columns, self._vocabularies)
        for position, feature in enumerate(self.signature.features):
            if feature.categories is not None:
                missing = int(np.isnan(features[:, position]).sum())
                with self._counting:
                    self.unseen += Counter({feature.column: missing - columns[feature.column].null_count()})
        if not height:
            # With no rows, XGBoost forgets how many classes there are.
            return np.asarray(self._booster.inplace_predict(np.zeros((1, features.shape[1]))))[:0]
        return np.asarray(self._booster.inplace_predict(features))

    def with_derived(self, columns: Columns, height: int) -> Columns:
        return self._expressions.with_derived(columns, self._derived, height)
