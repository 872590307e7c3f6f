"""`xgbjob get`.

The files are read where the job's claim, credentials and network are: in a short-lived pod, which runs this module as
a program and writes them out as an archive. kubectl carries that here. The pod has the image that trained the job, of
whatever release, so `python -m xgbjob.commands.get LOCATION RUNID` and its output must stay as they are.
"""

import json
import re
import sys
import tempfile
from argparse import Namespace

from xgbjob.commands.fetching.archive import pack, unpack
from xgbjob.commands.fetching.kubectl import kubectl
from xgbjob.commands.fetching.reader_pod import CONTAINER, reader_pod, running
from xgbjob.commands.output_option import output_location
from xgbjob.model.output_folder import LATEST, OutputFolder
from xgbjob.storage.buckets import local_path
from xgbjob.storage.errors import storage_errors
from xgbjob_api.faults import Fault, Reason, invalid_spec
from xgbjob_api.locations import DNS_NAME
from xgbjob_api.spec import GROUP, PLURAL
from xgbjob_api.status import JobStatus


def main(arguments: Namespace) -> int:
    name, folder = arguments.name, output_location(arguments.output)
    if not re.fullmatch(DNS_NAME, name):
        raise invalid_spec(f"NAME: {name!r} cannot be a job's name")
    if OutputFolder(folder).read(LATEST) is not None:
        raise invalid_spec(f"--output: {folder} is a job's output location; choose another folder")
    job = json.loads(kubectl(arguments.namespace, "get", f"{PLURAL}.{GROUP}/{name}", "--output=json"))
    namespace, status = job["metadata"]["namespace"], JobStatus.model_validate(job.get("status", {}))
    if not (status.result and status.last_success):
        raise Fault(Reason.ERROR, f"{namespace}/{name} has no accepted model; its phase is {status.phase or 'not set'}")
    run_id = status.result.run_id
    # Not output.uri, which may have been edited since.
    location = status.result.model_uri.rpartition(f"/runs/{run_id}/")[0]

    with storage_errors(folder), tempfile.TemporaryFile() as archive:
        if path := local_path(folder):
            path.mkdir(parents=True, exist_ok=True)
        with running(reader_pod(job, status.last_success, location)) as pod:
            program = ["python", "-m", __name__, location, run_id]
            kubectl(namespace, "exec", pod, f"--container={CONTAINER}", "--", *program, to=archive)
        archive.seek(0)
        unpack(archive, folder)
    print(f"{arguments.output}: the model and report of {run_id}")
    return 0


if __name__ == "__main__":
    try:
        pack(sys.argv[1], sys.argv[2], sys.stdout.buffer)
    except Fault as fault:
        sys.exit(str(fault))
