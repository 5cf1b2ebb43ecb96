"""A descriptor to which every write blocks."""

import contextlib
import os
import pty
import select
import termios

from .processes import wait_until


class BlockedOutput:
    """A "terminal" after Ctrl-S, or a full "pipe". A context manager."""

    def __init__(self, kind):
        self.is_terminal = kind == "terminal"
        self.reader, self.fd = pty.openpty() if self.is_terminal else os.pipe()
        if self.is_terminal:
            termios.tcflow(self.fd, termios.TCOOFF)
            return
        os.set_blocking(self.fd, False)
        with contextlib.suppress(BlockingIOError):
            while True:
                os.write(self.fd, b" " * select.PIPE_BUF)
        os.set_blocking(self.fd, True)

    def release(self, until):
        """Unblocks it, and gives all that is written up to the moment when `until()` holds."""
        if self.is_terminal:
            termios.tcflow(self.fd, termios.TCOON)
        text = bytearray()

        def is_done():
            holds = until()
            while select.select([self.reader], [], [], 0)[0]:
                text.extend(os.read(self.reader, 1 << 16))
            return holds

        wait_until(is_done, "the writer to finish")
        return text.decode()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.reader)
        os.close(self.fd)
