from support.fixtures import launch, preloading  # noqa: F401
