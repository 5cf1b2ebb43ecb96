from live.waits.conftest import disk, watch  # noqa: F401
from support.page.viewer import view  # noqa: F401
