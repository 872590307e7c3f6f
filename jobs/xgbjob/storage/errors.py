"""Tells a store's errors as faults that hold no credentials."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from obstore import exceptions

from xgbjob_api.faults import Fault, Reason, invalid_data, invalid_spec
from xgbjob_api.locations import parts

_DENIED = re.compile(r"\b40[13] (Unauthorized|Forbidden)|Permission ?denied|Read-only file system", re.IGNORECASE)


def redact_url(location: str) -> str:
    """A location as it may be logged or published: the query of a URL can be a signature."""
    return location.partition("?")[0] if parts(location)[0] == "https" else location


@contextmanager
def storage_errors(location: str) -> Iterator[None]:
    """Tells a store's errors as faults that name `location`."""
    try:
        yield
    except (exceptions.BaseError, OSError) as error:
        raise _fault(redact_url(location), error) from None


@contextmanager
def unless_denied() -> Iterator[None]:
    """For a look beyond the user's own location, which they need have no right to."""
    try:
        yield
    except (exceptions.BaseError, OSError) as error:
        if not _is_denial(error):
            raise


def changed_while_read(location: str) -> Fault:
    """A reason that is retried, as the next attempt lists the files anew."""
    return Fault(Reason.STORAGE_ERROR, f"{redact_url(location)} changed while it was being read")


def _is_denial(error: Exception) -> bool:
    denied = (PermissionError, exceptions.PermissionDeniedError, exceptions.UnauthenticatedError)
    return isinstance(error, denied) or bool(_DENIED.search(str(error)))


def _fault(location: str, error: Exception) -> Fault:
    text = str(error)
    if isinstance(error, FileNotFoundError) or re.search("NoSuchBucket|ContainerNotFound", text):
        return invalid_data(f"{location} does not exist")
    if re.search("Not a directory|Is a directory", text):
        return invalid_spec(f"{location} cannot be used, since a file stands where a folder should, or the reverse")
    if isinstance(error, exceptions.PreconditionError):
        return changed_while_read(location)
    # A response's body can quote the signed request, and a URL's query can be a token.
    code = re.search(r"<Code>(\w+)</Code>", text)
    cause = code[1] if code else re.sub(r"\?\S+", "", re.split(r"[\n<{]", text)[0])[:300]
    if _is_denial(error):
        advice = "credentials in env, envFrom or serviceAccountName"
        if parts(location)[0] in ("", "pvc"):
            advice = "permissions of the folder"
        return Fault(Reason.ACCESS_DENIED, f"access to {location} was denied ({cause}); check the {advice}")
    return Fault(Reason.STORAGE_ERROR, f"{location} could not be reached: {cause}")
