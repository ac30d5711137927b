"""Files that appear whole or not at all."""

import os
import stat
import sys
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

SCRATCH_PREFIX = ".jddn-"
_ACL = "system.posix_acl_access"


def scratch_stem(path: Path) -> str:
    """How the names of a path's scratch files begin."""
    # A checksum of the name, since the name itself may be as long as names can be.
    return f"{SCRATCH_PREFIX}{zlib.crc32(os.fsencode(path.name)):08x}"


@contextmanager
def replacing(path: Path, like: Path | None = None) -> Iterator[Path]:
    """Yield a scratch path, which becomes `path` if the block succeeds.

    With `like`, it gets that file's permissions and times, and is private until then.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{scratch_stem(path)}.{uuid.uuid4().hex}-part")
    try:
        if like:
            scratch.touch(0o600, exist_ok=False)
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        if like:
            _copy_attributes(like, scratch)
        scratch.replace(path)
    except OSError as error:
        if error.filename == str(scratch):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        scratch.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def _copy_attributes(source: Path, target: Path) -> None:
    """Unlike `shutil.copystat`, this minds the group, and leaves out set-user-ID bits and flags."""
    status = source.stat()
    mode = status.st_mode & 0o777
    # FAT and some network shares refuse each of these.
    with suppress(OSError):
        os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(target, -1, status.st_gid)
            os.chown(target, status.st_uid, -1)
    if target.stat().st_gid != status.st_gid:
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3  # another group gets what anyone does
    elif sys.platform == "linux":
        with suppress(OSError):  # with an ACL, the group's bits are only its mask
            os.setxattr(target, _ACL, os.getxattr(source, _ACL))
    with suppress(OSError):
        target.chmod(mode)
