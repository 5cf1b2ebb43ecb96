from support.fixtures import kernel_engine as engine  # noqa: F401
