"""The names and labels of what the operator makes."""

from xgbjob_api.protocol import GPU_VENDOR
from xgbjob_api.spec import GROUP

JOB_UID_LABEL = f"{GROUP}/job-uid"
JOB_LABEL = f"{GROUP}/job"
RUN_LABEL = f"{GROUP}/run"
ROLE_LABEL = f"{GROUP}/role"
IMAGES_ANNOTATION = f"{GROUP}/chart-images"

GPU_RESOURCE = f"{GPU_VENDOR}/gpu"

MANAGER = "xgbjob-operator"
DRIVER_ACCOUNT = "xgbjob-driver"


def truncated(name: str) -> str:
    """A job's name as a label's value, or as the start of another name. It is for people: two jobs may share it."""
    return name[:63].rstrip("-.")
