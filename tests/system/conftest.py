"""These tests boot a kernel or install packages. Only --full runs them."""

from support.fixtures import attach, launch, record, root  # noqa: F401
