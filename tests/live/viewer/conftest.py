from live.waits.conftest import disk, watch  # noqa: F401
from support.viewer import view  # noqa: F401
