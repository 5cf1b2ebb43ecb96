"""The outputs, the gate and the refusals."""

import csv
import json

import pytest

from support.synthetic.made_up import Recording

from .conftest import SHOP, changed, findings

FLAME_ROW = 19


@pytest.fixture
def pair(sampled):
    """`price` adds 15% to the whole, and `parse` saves 10%."""
    return sampled(), sampled(changed(("price", 45), ("parse", 10)))


def test_text_and_csv_have_the_figures_of_json(stackout, diff, pair):
    rows = diff(*pair)["rows"]
    lines = [line.split() for line in stackout("diff", *pair).stdout.splitlines()]
    assert [(words[0], words[-2]) for words in lines if words[-1:] == ["serve"]] == [
        (f"{row['change_percent']:+.1f}%", row["function"]) for row in rows]
    table = list(csv.DictReader(stackout("diff", *pair, "--format", "csv").stdout.splitlines()))
    assert [float(row["change_percent"]) for row in table] == [
        row["change_percent"] for row in rows]


def test_each_side_has_the_figures_of_report(stackout, diff, pair):
    rows = diff(*pair, "--all")["rows"]
    for side, path in zip(("before", "after"), pair):
        report = stackout("report", path, "--view", "bottom-up", "--format", "json").stdout
        assert {row["function"]: row[f"{side}_samples"] for row in rows} == {
            row["function"]: row["self_samples"] for row in json.loads(report)["rows"]
            if row["self_samples"]}


@pytest.mark.parametrize("flags, code", [
    (["10"], 1), (["10%"], 1), (["20"], 0), (["40", "--function", "price"], 1),
    (["0", "--function", "parse"], 0), (["0", "--function", "render"], 0)])
def test_the_gate(stackout, pair, flags, code):
    result = stackout("diff", *pair, "--format", "json", "--fail-above", *flags, check=False)
    assert (result.returncode, json.loads(result.stdout)["failed"]) == (code, bool(code))
    assert ("price adds" in result.stderr) == bool(code)


def test_a_gate_that_is_too_fine_for_the_samples_says_so(stackout, sampled):
    result = stackout("diff", sampled(samples=400), sampled(samples=400), "--fail-above", 1)
    assert "the noise could hide a change" in result.stderr
    assert "Too noisy to tell" in result.stdout and "No change" not in result.stdout


def test_a_gate_says_when_it_took_more_time_for_more_work(diff, sampled):
    slower = {stack: cost if stack[-1] == "check" else 2 * cost for stack, cost in SHOP.items()}
    before, after = sampled(), sampled(slower, samples=76_000, seconds=76)
    [warning] = diff(before, after, "--fail-above", 15)["warnings"]
    assert warning.endswith("If the work was the same, add --compare total")
    assert diff(after, before, "--fail-above", 15)["warnings"] == []


def test_a_function_that_dominates_the_reference_is_said_to_be_understated(diff, sampled):
    rest = {(f"start_{number}",): 0.1 for number in range(40)}
    pair = (sampled(rest | {("loop",): 96}),
            sampled(rest | {("loop",): 384}, samples=155_200, seconds=155))
    [warning] = diff(*pair)["warnings"]
    assert warning.startswith("loop is nearly all of the time")
    total = diff(*pair, "--compare", "total")
    assert total["rows"][0]["growth_percent"] == pytest.approx(300, abs=5)
    assert total["warnings"] == []


@pytest.mark.parametrize("flags, words", [
    (["--fail-above", "-1"], "takes a percentage"), (["--fail-above", "nan"], "takes a percentage"),
    (["--fail-above", "1,5"], "takes a percentage"), (["--compare", "most"], "relative"),
    (["third"], "unexpected argument"), (["--metric", "calls"], "is for export")])
def test_wrong_usage(stackout, flags, words):
    result = stackout("diff", "one", "two", *flags, check=False)
    assert result.returncode == 2 and words in result.stderr


def test_a_failure_names_its_recording_and_no_input_is_overwritten(stackout, pair, tmp_path):
    for bad in (tmp_path / "missing", Recording().save(tmp_path / "empty")):
        result = stackout("diff", pair[0], bad, check=False)
        assert result.returncode == 1 and str(bad) in result.stderr
    for path in pair:
        kept = path.read_bytes()
        assert stackout("diff", *pair, "-o", path, check=False).returncode
        assert path.read_bytes() == kept


def test_the_page_colours_only_what_changed(stackout, diff, browser, pair, tmp_path):
    def colours():
        """Of `audit`, `parse` and `price`."""
        width = browser("box", ".flame canvas")["width"]
        legend = dict(browser("evaluate", "[...document.querySelectorAll('.legend li')]"
                              ".map(item => [item.firstChild.style.background, item.innerText])"))
        return [legend["rgb({}, {}, {})".format(*browser("colour", ".flame canvas", x * width,
                                                         3 * FLAME_ROW + 1))]
                for x in (0.02, 0.36, 0.65)]

    page = tmp_path / "diff.html"
    stackout("diff", *pair, "--format", "html", "-o", page)
    browser.open(page)
    shown, rows = browser("rows", "Changes"), diff(*pair)["rows"]
    assert [(row["function"], float(row["change_percent"])) for row in shown] == [
        (row["function"], row["change_percent"]) for row in rows]
    assert colours() == ["Within the noise", "Shrank", "Grew"]
    browser.do("click", "button:text-is('Widths before')")
    box = browser("box", ".flame-rows")
    browser.do("mouse.click", box["x"] + 0.65 * box["width"], box["y"] + 3.5 * FLAME_ROW)
    assert browser("innerText", ".details").startswith(f"{rows[0]['change_percent']:+.1f}%")
    assert browser("requests") == [page.as_uri()]

    stackout("diff", pair[0], pair[0], "--format", "html", "-o", page)
    browser.open(page)
    assert set(colours()) == {"Within the noise"}


def test_names_stay_text(stackout, diff, browser, sampled, tmp_path):
    name = "=</script><img src=x>\x1b[31m\"\n"
    pair = sampled(), sampled(changed((name, 20)))
    assert findings(diff(*pair)) == [(name, "new")]
    gate = stackout("diff", *pair, "--fail-above", 1, check=False)
    assert gate.returncode == 1 and "\x1b" not in gate.stdout + gate.stderr
    assert ",=" not in stackout("diff", *pair, "--format", "csv").stdout.replace('"', "")
    stackout("diff", *pair, "--format", "html", "-o", tmp_path / "diff.html")
    browser.open(tmp_path / "diff.html")
    assert browser("rows", "Changes")[0]["function"] == name
    assert browser("evaluate", "document.images.length") == 0


def test_the_windows_build_agrees(stackout, stackout_exe, wine, pair):
    arguments = ["diff", *pair, "--format", "csv"]
    assert wine(stackout_exe, *arguments).stdout.split() == stackout(*arguments).stdout.split()
