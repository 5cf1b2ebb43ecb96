from live.waits.conftest import disk, record_waits  # noqa: F401
from support.page.viewer import view  # noqa: F401
