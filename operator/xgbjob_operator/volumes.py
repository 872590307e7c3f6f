"""Which claims a job's pods mount, and in which mode."""

from xgbjob_api.locations import CLAIMS_ROOT, claim_of
from xgbjob_api.spec import JobSpec
from xgbjob_operator.facts import Document


def claim_volumes(spec: JobSpec, *, writes_output: bool) -> list[tuple[Document, Document]]:
    """A volume's source and its mount for each claim that the pod needs."""
    output = claim_of(spec.output.uri)
    claims = {claim_of(location) for location in spec.data.locations} | {output if writes_output else None}
    return [
        (
            # A claim that the driver writes is attached writable everywhere: some drivers refuse a mix of modes.
            {"persistentVolumeClaim": {"claimName": claim, "readOnly": claim != output}},
            {"mountPath": f"{CLAIMS_ROOT}/{claim}", "readOnly": not (writes_output and claim == output)},
        )
        for claim in sorted(filter(None, claims))
    ]
