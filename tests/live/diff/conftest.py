from offline.diff.conftest import diff  # noqa: F401
