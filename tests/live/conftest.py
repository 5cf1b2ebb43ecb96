"""These tests profile real processes, and so need root."""

from support.fixtures import (  # noqa: F401
    attach, engine, kernel_engine, launch, preloading, profile, record, root, survive_garbage)
