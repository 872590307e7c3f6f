"""`xgbjob sample`."""

from argparse import Namespace

from xgbjob.commands.output_file import write_frames
from xgbjob.sources.synthetic import batches


def main(arguments: Namespace) -> int:
    path = arguments.output / f"synthetic-{arguments.recipe}.{arguments.format}"
    rows = write_frames(batches(arguments.recipe, arguments.rows, arguments.seed), path)
    print(f"{path}: {rows:,} synthetic rows")
    return 0
