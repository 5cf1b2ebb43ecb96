"""Opens the page of a recording in the browser."""

import json

import pytest

from ..synthetic import made_up


class Page:
    """A recording's page in the browser, beside the reports of the same recording."""

    def __init__(self, stackout, browser, recording, path, flags=()):
        """`flags` are those that the page was written with, and that its reports get too."""
        self.stackout, self.browser, self.recording, self.path = stackout, browser, recording, path
        self.flags = flags

    def rows(self, label, **state):
        self.browser.go(**state)
        return self.browser("rows", label)

    def report(self, view, **state):
        return json.loads(self.report_as("json", view, **state))

    def report_as(self, form, view, **state):
        """`state` is the page's, and becomes the flags that mean the same."""
        flags = [f"--{key}={state[key]}" for key in ("process", "thread", "module", "frames")
                 if key in state]
        if "from" in state or "to" in state:
            flags.append(f"--time={state.get('from', '')}:{state.get('to', '')}")
        if metric := state.get("metric"):
            waits = {"wait": ["--metric=wait", "--no-idle"], "off-cpu": ["--metric=wait"]}
            flags += waits.get(metric, [f"--metric={metric.removeprefix('event:')}"])
        command = ["report", self.recording, "--view", view, "--format", form, "--limit", 0]
        return self.stackout(*command, *self.flags, *flags).stdout


@pytest.fixture
def view(stackout, browser, tmp_path):
    """Writes the page of a made-up recording or of a file, and opens it."""

    def view(recording, *flags, analysis="hotspots", options=None, filters=(), **state):
        if isinstance(recording, made_up.Recording):
            recording = recording.save(tmp_path / "made.stackout", analysis=analysis)
        path = tmp_path / "page.html"
        stackout("view", recording, "-o", path, "--no-open", *flags, *filters)
        browser.open(path, options, **state)
        return Page(stackout, browser, recording, path, filters)

    return view
