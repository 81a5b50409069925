"""Which process a journal record belongs to, and whether that process ended well."""

import functools
import multiprocessing
import multiprocessing.util
import os
import sys
from collections.abc import Callable

import psutil

_START_TOLERANCE = 1.0
_failed: set[int] = set()
_registered: set[tuple[int, str]] = set()


def me() -> str:
    return _name(os.getpid())


def my_parent() -> str | None:
    """The process that this one is a worker of, if any."""
    parent = multiprocessing.parent_process()
    return _name(os.getppid()) if parent is not None and parent.pid == os.getppid() else None


@functools.cache
def _name(pid: int) -> str:
    """The start time tells a process from a later one with the same number."""
    return " ".join(map(str, (pid, *_start(psutil.Process(pid)))))


def _start(process: psutil.Process) -> tuple[float, float]:
    """By the calendar and since boot. Setting the clock moves one, depending on the system."""
    return process.create_time(), process.create_time() - psutil.boot_time()


def is_alive(owner: str | None) -> bool:
    if owner is None:
        return False
    pid, *started = owner.split()
    try:
        process = psutil.Process(int(pid))
        gaps = [abs(now - float(then)) for now, then in zip(_start(process), started, strict=True)]
        return min(gaps) < _START_TOLERANCE and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def note_outcome(*, succeeded: bool) -> None:
    """A process whose latest paid work failed has not ended well, even if it caught the error."""
    (_failed.discard if succeeded else _failed.add)(os.getpid())


def at_clean_exit(name: str, action: Callable[[], None]) -> None:
    """Run `action` if this process ends well. Unlike `atexit`, this covers worker processes."""

    def finish() -> None:
        crashed = hasattr(sys, "last_value") and not hasattr(sys, "ps1")
        orphaned = multiprocessing.parent_process() is not None and my_parent() is None
        if not (crashed or orphaned or os.getpid() in _failed):
            action()

    if (os.getpid(), name) not in _registered:
        _registered.add((os.getpid(), name))
        multiprocessing.util.Finalize(None, finish, exitpriority=0)
