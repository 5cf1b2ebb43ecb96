"""What the tests share: the paths of the checkout, and ways to find and run programs."""

from .programs import BUILD, CACHE, ROOT, SANITIZER_EXIT, require, run, shared_file, unavailable
from .selection import full

__all__ = [
    "BUILD", "CACHE", "ROOT", "SANITIZER_EXIT", "full", "require", "run", "shared_file",
    "unavailable",
]
