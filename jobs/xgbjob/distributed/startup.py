"""For xgbjob's own processes, before they load the heavy libraries. A program that imports xgbjob gets none of this."""

import gc
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

from xgbjob.distributed import environment, resources


@contextmanager
def hiding(*packages: str) -> Iterator[None]:
    """Within it, those that are not yet loaded seem not to be installed."""
    hidden = [name for name in packages if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]


class _WithoutScikitLearn(SourceFileLoader):
    """XGBoost imports scikit-learn, and with it pandas, wherever it finds it, for estimators that we do not use."""

    def exec_module(self, module: ModuleType) -> None:
        with hiding("sklearn"):
            super().exec_module(module)


class _XGBoostFinder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != "xgboost":
            return None
        spec = PathFinder.find_spec(name, path, target)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _WithoutScikitLearn(name, spec.loader.path)
        return spec


def prepare() -> None:
    sys.meta_path.insert(0, _XGBoostFinder)
    os.environ.update(environment.missing_defaults(os.environ))
    limit_threads(resources.cpu_count())
    # Imports make many objects and little garbage.
    gc.set_threshold(100_000)


def limit_threads(threads: int) -> None:
    """Bounds the thread pools of the libraries that are yet to load, if this process was prepared."""
    if _XGBoostFinder in sys.meta_path:
        os.environ.update(environment.thread_limits(os.environ, threads))
