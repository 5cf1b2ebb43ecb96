"""These tests profile real processes, and so need root."""

from support.fixtures import attach, engine, kernel_engine, launch, record, root  # noqa: F401
