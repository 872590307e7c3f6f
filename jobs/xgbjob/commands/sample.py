"""`xgbjob sample`."""

from argparse import Namespace

from xgbjob.commands.output_file import write_frames
from xgbjob.commands.output_option import output_location
from xgbjob.sources.synthetic import batches


def main(arguments: Namespace) -> int:
    path = f"{(arguments.output or '.').rstrip('/')}/synthetic-{arguments.recipe}.{arguments.format}"
    rows = write_frames(batches(arguments.recipe, arguments.rows, arguments.seed), output_location(path))
    print(f"{path}: {rows:,} synthetic rows")
    return 0
