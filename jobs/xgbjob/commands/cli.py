"""The `xgbjob` command."""

import argparse
import importlib
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from xgbjob.distributed import startup
from xgbjob_api.faults import Fault


def _at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"should be {least} or more")
        return int(text)

    return whole_number


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="xgbjob",
        description="Trains, evaluates and publishes XGBoost models from XGBoostTrainingJob manifests.",
        epilog="Exit status: 0 done, 2 a fault in the manifest or data, 3 trained but not accepted, 1 anything else.",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose)

    run = command("run", "train a manifest's model on this machine")
    run.add_argument("manifest", type=Path, metavar="MANIFEST")
    run.add_argument("--output", metavar="URI", help="publish here, in place of output.uri")
    run.add_argument("--device", choices=["cpu", "cuda"], help="train on this, in place of the manifest's device")
    run.add_argument("--workers", type=_at_least(1), metavar="N", help="in place of executors.instances")
    run.add_argument("--json", action="store_true", help="print the result as JSON, and nothing else")

    validate = command("validate", "check manifests, with no cluster and no data")
    validate.add_argument("manifests", type=Path, nargs="+", metavar="MANIFEST")
    validate.add_argument("--print", action="store_true", help="print them with their defaults filled in")

    predict = command("predict", "score raw files with a published model")
    predict.add_argument(
        "location", metavar="LOCATION", help="a job's output.uri for its latest model, or a run's folder"
    )
    predict.add_argument("inputs", nargs="+", metavar="INPUT", help="CSV or Parquet files, folders or globs")
    predict.add_argument(
        "--output", required=True, metavar="FILE", help="a .csv or .parquet file to write, on a disk or in a bucket"
    )
    predict.add_argument(
        "--csv", action="append", default=[], metavar="FIELD=VALUE", help="a field of data.csv, such as encoding=cp1252"
    )

    get = command("get", "copy a cluster job's model and report to this machine, through kubectl")
    get.add_argument("name", metavar="NAME", help="an XGBoostTrainingJob")
    get.add_argument("-n", "--namespace", help="the job's, if not that of kubectl's context")
    get.add_argument("--output", required=True, metavar="DIR", help="a folder that `xgbjob predict` opens")

    sample = command("sample", "write synthetic data in a recipe's layout")
    sample.add_argument("recipe", choices=["fare", "rental"])
    sample.add_argument("--rows", type=_at_least(1), required=True, metavar="N")
    sample.add_argument("--output", required=True, metavar="DIR", help="a folder, on a disk or in a bucket")
    sample.add_argument("--format", choices=["csv", "parquet"], default="csv")
    sample.add_argument("--seed", type=_at_least(0), default=0, help="another seed gives other rows")
    return parser


class _Terminated(BaseException):
    """Unwinds a command as Ctrl-C does, so that its processes and temporary files go with it."""


def _terminate(_number: int, _frame: object) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # A second one does not wait for the cleaning up.
    raise _Terminated


def console() -> NoReturn:
    """The entry point of the command's own process."""
    startup.prepare()
    signal.signal(signal.SIGTERM, _terminate)
    status = main()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # All is written, and unloading the libraries would take another quarter of a second.


def main(command_line: list[str] | None = None) -> int:
    arguments = _parser().parse_args(command_line)
    try:
        return int(importlib.import_module(f"xgbjob.commands.{arguments.command}").main(arguments))
    except Fault as fault:
        print(fault, *getattr(fault, "__notes__", []), sep="\n", file=sys.stderr)
        return fault.exit_status
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except _Terminated:
        return 128 + signal.SIGTERM
