"""The test cluster's commands."""

import argparse
import sys

from tests.harness import lifecycle, tools
from tests.harness.layout import LOGS
from tests.harness.processes import HarnessError

COMMANDS = {"prepare": lifecycle.prepare, "up": lifecycle.up, "down": lifecycle.down}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.harness", description=__doc__)
    parser.add_argument("command", choices=COMMANDS)
    command = parser.parse_args().command
    if unmet := tools.unmet_requirement():
        # Only `up` has failed: `make test` goes on, and its cluster tests give the same reason.
        print(f"Nothing done: {unmet}.", file=sys.stderr)
        sys.exit(command == "up")
    try:
        COMMANDS[command]()
    except HarnessError as error:
        sys.exit(f"{error}\nThe cluster's logs are in {LOGS}.")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
