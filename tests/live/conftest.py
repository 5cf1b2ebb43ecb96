"""These tests profile real processes, and so need root."""

from support.fixtures import (  # noqa: F401
    attach, engine, kernel_engine, launch, preloading, record, root)
