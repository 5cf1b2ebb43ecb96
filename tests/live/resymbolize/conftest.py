from offline.resymbolize.conftest import cache, folder  # noqa: F401
