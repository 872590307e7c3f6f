"""What a file system says of a file, by which a change is noticed without reading it."""

import os
from typing import NamedTuple, Self


class LocalStatus(NamedTuple):
    size: int
    mtime_ns: int
    ctime_ns: int
    inode: int
    attributes: tuple[int, ...]
    """What moves the ctime without touching the content: mode, owner, group and the number of links."""

    @classmethod
    def of(cls, path: str) -> Self:
        found = os.stat(path)  # noqa: PTH116 (once for every read, and a Path takes longer to make)
        attributes = (found.st_mode, found.st_uid, found.st_gid, found.st_nlink)
        return cls(found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino, attributes)

    def still_holds(self, path: str, *, is_shared_by_pods: bool) -> bool:
        """Each pod's mount may number the inodes anew, and move every ctime as it applies an fsGroup."""
        try:
            now = self.of(path)
        except (FileNotFoundError, NotADirectoryError):
            return False
        if (now.size, now.mtime_ns) != (self.size, self.mtime_ns):
            return False
        if is_shared_by_pods or now.ctime_ns == self.ctime_ns:
            return True
        return now.inode == self.inode and now.attributes != self.attributes
