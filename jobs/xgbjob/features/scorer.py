"""A published model with its features: typed columns in, predictions out."""

import numpy as np
import xgboost
from numpy.typing import NDArray

from xgbjob.features.formulas import Formulas
from xgbjob.features.layouts import common_layout
from xgbjob.features.matrix import matrix
from xgbjob.features.vocabulary import Vocabulary
from xgbjob.reading.names import Spellings
from xgbjob.reading.sources import Catalog, Columns
from xgbjob_api.faults import invalid_data
from xgbjob_api.recipes import recipe_named
from xgbjob_api.result import Signature


class Scorer:
    def __init__(self, signature: Signature, model: bytes) -> None:
        self.signature = signature
        self._formulas = Formulas(
            signature.derive, signature.columns, Spellings(recipe_named(signature.recipe).spellings)
        )
        read, self._derived = self._formulas.needs(feature.column for feature in signature.features)
        self.kinds = {name: signature.columns[name] for name in read}
        """The columns that it needs."""
        self._vocabularies = {f.name: Vocabulary(f.categories) for f in signature.features if f.categories is not None}
        self._booster = xgboost.Booster(model_file=bytearray(model))

    def check_layout(self, catalog: Catalog) -> None:
        layout = common_layout(recipe_named(self.signature.recipe), catalog)
        if layout and layout.name != self.signature.layout:
            raise invalid_data(
                f"{catalog.tables[0].file} has the {layout.name} layout, but the model was trained on the"
                f" {self.signature.layout} layout, whose features differ"
            )

    def predict(self, columns: Columns, height: int) -> NDArray[np.float32]:
        columns = self._formulas.extended(columns, self._derived, height)
        features = matrix(self.signature.features, columns, self._vocabularies)
        if not height:
            # With no rows, XGBoost forgets how many classes there are.
            return np.asarray(self._booster.inplace_predict(np.zeros((1, features.shape[1]))))[:0]
        return np.asarray(self._booster.inplace_predict(features))
