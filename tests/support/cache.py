"""Keeps what is slow to make in CACHE, for every run, worker and clone."""

import fcntl
import hashlib
import shutil

from .programs import CACHE


def cached_folder(kind, inputs, make):
    """Gives the folder that `make(folder)` has filled, which nobody may change. `inputs` is a list
    of strings, bytes and numbers that holds all that its content depends on."""
    folder = CACHE / kind / hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]
    done = folder.with_suffix(".done")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (done.exists() and folder.exists()):
            done.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            done.touch()
    return folder
