"""These tests capture a live collection, and then replay it."""

from support.replay.fixtures import replay  # noqa: F401
