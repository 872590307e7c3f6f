"""For xgbjob's own processes, before they load the heavy libraries. A program that imports xgbjob gets none of this."""

import gc
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

from xgbjob.distributed import environment, resources

_UNUSED_IMPORTS = {"xgboost": ("sklearn", "pandas"), "pyspark": ("pandas",)}
"""What a library imports wherever it finds it, for features that xgbjob does not use."""


class _LeanLoader(SourceFileLoader):
    """Hides a library's unused imports while it loads, and no longer."""

    def exec_module(self, module: ModuleType) -> None:
        hidden = [name for name in _UNUSED_IMPORTS[self.name] if name not in sys.modules]
        sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
        try:
            super().exec_module(module)
        finally:
            for name in hidden:
                del sys.modules[name]


class _LeanFinder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name in _UNUSED_IMPORTS else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _LeanLoader(name, spec.loader.path)
        return spec


def prepare() -> None:
    sys.meta_path.insert(0, _LeanFinder)
    os.environ.update(environment.missing_defaults(os.environ))
    limit_threads(resources.cpu_count())
    # Imports make many objects and little garbage.
    gc.set_threshold(100_000)


def limit_threads(threads: int) -> None:
    """Bounds the thread pools of the libraries that are yet to load, if this process was prepared."""
    if _LeanFinder in sys.meta_path:
        os.environ.update(environment.thread_limits(os.environ, threads))
