"""Which process a journal record belongs to, and whether that process ended well."""

import multiprocessing
import multiprocessing.util
import os
import sys
from collections.abc import Callable

import psutil

# A process's start time, as the system reports it, wanders a little when the clock is set.
_START_TOLERANCE = 2.0
_failed: set[int] = set()
_registered: set[tuple[int, str]] = set()


def me() -> str:
    """This process. The start time tells it from a later one with the same number."""
    return f"{os.getpid()} {psutil.Process().create_time()}"


def is_alive(owner: str) -> bool:
    pid, started = owner.split()
    try:
        process = psutil.Process(int(pid))
        same = abs(process.create_time() - float(started)) < _START_TOLERANCE
        return same and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def note_outcome(*, succeeded: bool) -> None:
    """A process whose latest paid work failed has not ended well, even if it caught the error."""
    (_failed.discard if succeeded else _failed.add)(os.getpid())


def at_clean_exit(name: str, action: Callable[[], None]) -> None:
    """Run `action` if this process ends well. Unlike `atexit`, this covers worker processes."""

    def finish() -> None:
        crashed = hasattr(sys, "last_value") and not hasattr(sys, "ps1")
        parent = multiprocessing.parent_process()
        orphaned = parent is not None and parent.pid != os.getppid()
        if not (crashed or orphaned or os.getpid() in _failed):
            action()

    if (os.getpid(), name) not in _registered:
        _registered.add((os.getpid(), name))
        multiprocessing.util.Finalize(None, finish, exitpriority=0)
