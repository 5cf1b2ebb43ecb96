"""Checks that a view of the page has the numbers of `report --format json`, under any filters."""

import collections
import re

from pytest import approx


def same(shown, reported, names, figures):
    """Rows are matched by their `names`. The report rounds to a microsecond and to 0.0001%."""

    def table(rows):
        return sorted(
            (tuple(str(row[key] or "") for key in names), [float(row[key] or 0) for key in figures])
            for row in rows
        )

    shown, reported = table(shown), table(reported)
    assert [name for name, _ in shown] == [name for name, _ in reported]
    for (name, ours), (_, theirs) in zip(shown, reported):
        for key, one, other in zip(figures, ours, theirs):
            slack = 1e-5 if "seconds" in key else 0.006
            assert one == approx(other, abs=slack), (name, key)


def summary(page, **state):
    """The lines on the samples and their stacks are the report's, word for word."""
    page.browser.go(view="summary", group="details", **state)
    labels, texts = (page.browser("texts", f".measures {tag}") for tag in ("dt", "dd"))
    shown = " ".join(" ".join(f"{label} {text}" for label, text in zip(labels, texts)).split())
    reported = page.report_as("text", "quality", **state)
    for first, rest in (("Collected", " |CPU time|System's"), ("Whole stacks", " |Named|Guessed")):
        lines = re.search(f"^{first}.*(\n({rest}).*)*", reported, re.MULTILINE)
        assert " ".join(lines[0].split()) in shown if lines else first not in labels


def findings(page):
    """They are the report's, in its order and its words. Returns them."""
    page.browser.go(view="summary")
    reported = page.report("summary")["findings"]
    shown = page.browser("evaluate", "[...document.querySelectorAll('.findings [data-kind]')].map("
                         "row => [row.dataset.kind, row.querySelector('span').textContent])")
    assert shown == [[finding["kind"], finding["text"]] for finding in reported]
    return reported


def unit_of(state):
    return "count" if state.get("metric", "").startswith("event:") else "seconds"


def costs(state):
    unit = unit_of(state)
    return ["self_percent", f"self_{unit}", "total_percent", f"total_{unit}"]


def tops(rows):
    return [row for row in rows if not row["depth"]]


def bottom_up(page, **state):
    reported = page.report("bottom-up", **state)["rows"]
    shown = page.rows("Functions", view="bottom-up", **state)
    same(shown, reported, ["module", "function"], [*costs(state), "self_samples"])


def modules(page, **state):
    shown = page.rows("Modules", view="bottom-up", group="modules", **state)
    reported = page.report("modules", **state)["rows"]
    same(shown, reported, ["module"], [*costs(state), "self_samples"])


def with_paths(rows):
    path = []
    for row in rows:
        path[row["depth"]:] = [(row["module"] or "", row["function"])]
        yield row | {"path": tuple(path)}


def top_down(page, **state):
    """Of the calls that start open."""
    shown = list(with_paths(page.rows("Calls from the top", view="top-down", **state)))
    opened = {row["path"][:-1] for row in shown}
    reported = with_paths(page.report("top-down", **state)["rows"])
    reported = [row for row in reported if row["path"][:-1] in opened]
    assert {row["path"] for row in reported if row["total_percent"] > 10.1} <= {
        row["path"] for row in shown}
    same(shown, reported, ["path"], [*costs(state), "total_samples"])


def callers(page, count=3, **state):
    """Of the hottest functions, reached with the keyboard."""
    reported = page.report("callers", **state)["rows"]
    functions = page.rows("Functions", view="callers", **state)
    page.browser("focus", ".grid[aria-label=Functions]")
    for function in functions[:count]:
        own = [row | {"module": row["other_module"], "function": row["other_function"]}
               for row in reported
               if (row["module"] or "", row["function"])
               == (function["module"], function["function"])]
        for label, relation in (("Called by", "caller"), ("Calls", "callee")):
            same(page.browser("rows", label), [row for row in own if row["relation"] == relation],
                 ["module", "function"], ["percent", unit_of(state)])
        page.browser.press("ArrowDown")


def lines(page, **state):
    reported = [row | {"place": f"{row['file']}:{row['line']}"}
                for row in page.report("lines", **state)["rows"] if row["line"]]
    shown = page.rows("Lines", view="source", **state)
    same(shown, reported, ["place", "function"], costs(state)[:2])


def threads(page, **state):
    shown = page.rows("Threads", view="timeline", **state)
    reported = page.report("threads", **state)["rows"]
    if "blocked_seconds" in reported[0]:
        figures = ["running_seconds", "ready_seconds", "waiting_seconds"]
        for row in reported:
            row["waiting_seconds"] = row["blocked_seconds"] - row["idle_seconds"]
    else:
        figures, seconds = ["running_seconds"], {}
        for row in reported:
            seconds[row["tid"]] = seconds.get(row["tid"], 0) + row["seconds"]
        reported = [{"tid": tid, "running_seconds": sum} for tid, sum in seconds.items()]
    same(shown, [row | {"tid": str(row["tid"])} for row in reported], ["tid"], figures)


HOLDS = "released in|held to the end by .* in"
SUM = ["percent", "seconds", "waits", "longest_seconds"]


def named(rows, key):
    return [row | {"name": row[key] or "[not known]", "waits": row["count"]} for row in rows]


def waits(page, **state):
    reported = named(page.report("waits", **state)["rows"], "function")
    for group, verdicts in (("", (None, "stuck")), ("unknown", ["unknown"]), ("idle", ["idle"])):
        rows = [row | {"stuck": row["verdict"] == "stuck"}
                for row in reported if row["verdict"] in verdicts]
        if rows or group != "unknown":
            shown = [row | {"stuck": row["shown"].endswith("\nstuck")}
                     for row in page.rows("Waits", view="waits", group=group, **state)]
            same(shown, rows, ["kind", "name", "stuck"], SUM)


def open_tops(page, label, **state):
    """The rows of a grid, once each top row has been opened with the keyboard."""
    rows = page.rows(label, **state)
    page.browser("focus", f".grid[aria-label={label}]")
    closed = [at for at, (row, below) in enumerate(zip(rows, [*rows[1:], {"depth": 0}]))
              if not row["depth"] and not below["depth"]]
    for at in reversed(closed):
        page.browser.press("Home", *["ArrowDown"] * at, "ArrowRight")
    return page.browser("rows", label)


def locks(page, **state):
    """Returns the functions that held each lock, for the caller to see that there were some."""
    reported = named(page.report("locks", **state)["rows"], "lock")
    shown, below = open_tops(page, "Locks", view="locks", **state), {}
    same(tops(shown), reported, ["name"], SUM)
    for row in shown:
        if row["depth"]:
            below[next(reversed(below))].append(row)
        else:
            below[row["name"]] = []
    assert len(below) == len(reported), "two locks have one name"
    for lock in reported:
        for lead, key in ((HOLDS, "holders"), ("waited in", "waiters")):
            seconds = collections.Counter()
            for row in lock[key]:
                if row["stack"]:
                    seconds[row["function"]] += row["seconds"]
            ours = collections.Counter()
            for row in below[lock["name"]]:
                if re.search(lead, row["shown"]):
                    ours[row["name"]] += float(row["seconds"])
            assert ours == approx(seconds, abs=1e-5), (lock["name"], key)
    return {name: {row["name"] for row in rows if re.search(HOLDS, row["shown"])}
            for name, rows in below.items()}


def io(page, **state):
    report = page.report("io", **state)
    rows = named(report["rows"], "object")
    requests = [row | {"kind": row["kind"].removeprefix("disk_")} for row in rows
                if row["kind"].startswith("disk_")]
    rows = [row for row in rows if not row["kind"].startswith("disk_")]
    names = ["kind", "device", "name"]
    parts = [("Waits", "", [row for row in rows if not row["idle"]], names, SUM),
             ("Idle", "idle", [row for row in rows if row["idle"]], names, SUM),
             ("Disk requests", "requests", requests, names, [*SUM[1:], "bytes"]),
             ("Devices", "devices", named(report["devices"], "device"), ["name"], SUM),
             ("Peers", "peers", named(report["peers"], "peer"), ["name"], SUM)]
    page.browser.go(view="io", **state)
    assert set(page.browser("texts", ".switch button")) == {part[0] for part in parts if part[2]}
    for label, group, reported, names, figures in parts:
        if reported:
            same(page.rows(label, view="io", group=group, **state), reported, names, figures)


def calls(page, **state):
    reported = [row for row in page.report("calls", **state)["rows"]
                if row["relation"] == "function" and row["calls"] is not None]
    figures = ["calls", "recursive_calls", "tail_calls", "self_seconds", "total_seconds",
               "seconds_per_call"]
    same(tops(page.rows("Counted calls", view="calls", **state)), reported, ["function"], figures)


def events(page, keys, **state):
    same(page.rows("Events", view="events", **state), page.report("events", **state)["rows"],
         ["module", "function"], ["self_percent", *keys])


def ratios(page, **state):
    """Each ratio that the report has, by function and overall, and the order of the functions."""
    def rounded(value):
        return value if value is None else approx(float(value), abs=1e-4)

    report, shown = page.report("events", **state), page.rows("Events", view="events", **state)
    assert [row["function"] for row in shown] == [row["function"] for row in report["rows"]]
    overall = dict(page.browser("evaluate", "[...document.querySelectorAll('.figures [data-key]')]"
                                ".map(({dataset}) => [dataset.key, dataset.value ?? null])"))
    for ours, theirs in [(overall, report["event_ratios"]), *zip(shown, report["rows"])]:
        for key in report["event_ratios"]:
            assert theirs[key] == rounded(ours.get(key)), (key, theirs)


def stacks(page, **state):
    for check in (bottom_up, modules, top_down, callers):
        check(page, **state)
