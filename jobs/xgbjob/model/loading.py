"""Finds a published model."""

from xgbjob.model.output_folder import LATEST, RESULT, OutputFolder, model_path
from xgbjob_api.faults import invalid_data
from xgbjob_api.result import Result


def open_published(location: str) -> tuple[Result, bytes]:
    """The result and model at a job's output location, a run's folder, or a result file.

    The model is sought beside the result, not at its recorded URI, so that a copied or moved folder works.
    """
    folder, _, last = location.rstrip("/").rpartition("/")
    store, names = (
        (OutputFolder(folder or "/"), [last]) if last.endswith(".json") else (OutputFolder(location), [LATEST, RESULT])
    )
    for name in names:
        if result := store.result_at(name):
            path = model_path(result)
            # From the top, from the run's folder, or side by side.
            for below in (path, path.split("/", 2)[2], path.rpartition("/")[2]):
                if model := store.read(below):
                    return result, model
            raise invalid_data(f"{store.uri_of(name)} names a model that is not there: {path}")
    raise invalid_data(f"{store.uri} holds no {' or '.join(names)}; give a job's output.uri or a run's folder")
