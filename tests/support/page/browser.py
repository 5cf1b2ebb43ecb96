"""Chromium, through Playwright. Any error in a page fails the call during which it came."""

import json
import subprocess
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit


class Browser:
    def __init__(self, node, chromium):
        self.driver = subprocess.Popen([node, Path(__file__).with_suffix(".js"), chromium],
                                       stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def __call__(self, method, *arguments):
        """Calls a helper of browser.js, or a method of the page such as "mouse.move"."""
        print(json.dumps([method, *arguments], default=str), file=self.driver.stdin, flush=True)
        line = self.driver.stdout.readline()
        assert line, "the browser has ended"
        answer = json.loads(line)
        assert not answer["errors"], "\n".join(answer["errors"])
        return answer.get("result")

    def do(self, method, *arguments):
        """As a call, and then waits for the page to show what that did."""
        self(method, *arguments)
        self("waitForPaint")

    def open(self, path, options=None, **state):
        """Returns the milliseconds until the page was drawn."""
        return self("open", f"{Path(path).resolve().as_uri()}#{urlencode(state)}", options or {})

    def go(self, **state):
        """Replaces all the state, and returns the milliseconds until it was drawn."""
        return self("go", urlencode({key: value for key, value in state.items() if value}))

    def press(self, *keys):
        for key in keys:
            self.do("keyboard.press", key)

    @property
    def state(self):
        return dict(parse_qsl(urlsplit(self("evaluate", "location.href")).fragment))

    def close(self):
        self.driver.communicate(timeout=60)
