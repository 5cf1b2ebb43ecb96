from support.page.viewer import view  # noqa: F401
