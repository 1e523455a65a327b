"""Writing files so that a crash or a full disk never leaves half of one."""

import ctypes
import os
import platform
import re
import secrets
import shutil
import sys
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

DAY_S = 24 * 3600
CAN_SYNC_DISK = sys.platform == "linux"

_syncing_later = ContextVar("syncing_later", default=False)
_MACHINE = f"{zlib.crc32(platform.node().encode()):08x}"
_PARTIAL = re.compile(r"\.[0-9a-f]{16}(-(?P<machine>[0-9a-f]{8})-(?P<pid>[0-9]{1,9}))?\.partial")


@contextmanager
def whole_file(path: Path, *, mode: int = 0o666, replace: bool = True) -> Iterator[BinaryIO]:
    """Write to a hidden neighbour that takes the name `path` once it is on disk.

    With `replace` false, the first of several simultaneous writers wins and the others get FileExistsError.
    """
    later = _may_wait(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = partial_beside(path)
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            if later:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)  # Linux starts to write, and returns.
            else:
                os.fsync(file.fileno())
        (os.replace if replace else os.link)(partial, path)
    finally:
        partial.unlink(missing_ok=True)
    if not later:
        _sync(path.parent)


def move_file(path: Path, to: Path) -> None:
    """The file counts as new in its new place, where old ones that nothing refers to are deleted."""
    later = _may_wait(to)
    to.parent.mkdir(parents=True, exist_ok=True)
    os.utime(path)
    path.replace(to)
    if not later:
        _sync(to.parent)


@contextmanager
def syncing_later() -> Iterator[None]:
    """Inside, this thread does not wait for the disk. Nothing may rely on its new files before a `sync_disks`."""
    before = _syncing_later.set(CAN_SYNC_DISK)
    try:
        yield
    finally:
        _syncing_later.reset(before)


def sync_disks(folders: Iterable[Path]) -> None:
    """Wait until all that was written to the file systems of these folders would outlive a power cut."""
    for folder in {folder.stat().st_dev: folder for folder in folders}.values() if CAN_SYNC_DISK else ():
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), str(folder))
        finally:
            os.close(descriptor)


def _may_wait(path: Path) -> bool:
    """Something may rely on a file that is there already, so its replacement must be on disk first."""
    return _syncing_later.get() and not path.exists()


def _sync(folder: Path) -> None:
    """A new name must outlive a power cut too: a database row is about to rely on it."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)


def partial_beside(path: Path) -> Path:
    """A name for unfinished work, which says what process is doing it."""
    return path.with_name(f".{secrets.token_hex(8)}-{_MACHINE}-{os.getpid()}.partial")


def clear_partial(folder: Path) -> None:
    """Remove the unfinished files and folders whose process has died. One on another machine is given a day."""
    for path in folder.glob(".*.partial"):
        writer = _PARTIAL.fullmatch(path.name)
        with suppress(OSError):  # It was finished meanwhile, or is another user's.
            if writer and (
                time.time() - path.stat().st_mtime > DAY_S or not _may_live(writer["machine"], writer["pid"])
            ):
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def _may_live(machine: str | None, pid: str | None) -> bool:
    import psutil

    return pid is not None and (machine != _MACHINE or psutil.pid_exists(int(pid)))
