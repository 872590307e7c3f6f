"""What a failed attempt leaves behind: its error, and the end of its log."""

import logging
import re
from collections import deque
from collections.abc import Mapping

_LINES = 200
_SECRET_NAME = re.compile("SECRET|TOKEN|PASSWORD|CREDENTIAL|_KEY", re.IGNORECASE)
# A shorter value is a switch rather than a secret, and would match all over the text.
_MIN_SECRET_LENGTH = 8


def without_secrets(text: str, environment: Mapping[str, str]) -> str:
    """A store's error may quote the key that it refused, and more people can read a status than a Secret."""
    for name, value in sorted(environment.items(), key=lambda variable: -len(variable[1])):
        if _SECRET_NAME.search(name) and len(value) >= _MIN_SECRET_LENGTH:
            text = text.replace(value, f"${name}")
    # A file name that is not UTF-8 could not be written to a report.
    return text.encode(errors="replace").decode()


class LogTail(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        self._lines: deque[str] = deque(maxlen=_LINES)

    def emit(self, record: logging.LogRecord) -> None:
        self._lines.append(self.format(record))

    def text(self) -> str:
        return "\n".join(self._lines.copy()) + "\n"
