"""`xgbjob validate`."""

import sys
from argparse import Namespace

from ruamel.yaml import YAML

from xgbjob.commands.manifest import read_manifests
from xgbjob_api.defaults import with_defaults
from xgbjob_api.faults import Fault
from xgbjob_api.spec import API_VERSION, KIND


def main(arguments: Namespace) -> int:
    """Checks every file, so that one pull request shows all its faults."""
    status, documents = 0, []
    for path in arguments.manifests:
        try:
            jobs = [(manifest, with_defaults(manifest.spec)) for manifest in read_manifests(path)]
        except Fault as fault:
            print(fault, file=sys.stderr)
            status = fault.exit_status
            continue
        for manifest, spec in jobs:
            filled = {"apiVersion": API_VERSION, "kind": KIND, "metadata": manifest.metadata, "spec": spec.document()}
            documents.append(filled)
            if not arguments.print:
                print(f"{path}: {manifest.name} is valid")
    if arguments.print:
        yaml = YAML()
        yaml.version = (1, 1)  # Quotes yes and no, which kubectl would take for booleans.
        yaml.dump_all(documents, sys.stdout, transform=lambda text: text.replace("%YAML 1.1\n", ""))
    return status
