from support.viewer import view  # noqa: F401
