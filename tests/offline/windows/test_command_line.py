"""stackout.exe as cmd starts it: with wildcards as typed, and with hints pasted back."""

import json
import re

import pytest

from support.synthetic.shop_trace import APP, Shop
from support.wine import windows_path


@pytest.fixture
def trace(tmp_path):
    shop = Shop()
    shop.work(APP + 0x10, count=5)
    return shop.write(tmp_path / "Shop.ETL")


def test_wildcards_are_expanded_only_in_paths(wine, stackout_exe, stackout, trace, tmp_path):
    for name in ("monday", "tuesday"):
        (tmp_path / name).mkdir()
    wine(stackout_exe, "import", "s*.etl", "-o", r"monday\a.stackout", cwd=tmp_path)
    later = Shop()
    later.wait(60)
    later.work(APP + 0x10, count=7)
    stackout("import", later.write(tmp_path / "later"), "-o", tmp_path / "tuesday/b.stackout")
    (tmp_path / "w3wp.txt").touch()
    pattern = windows_path(tmp_path) + r"\*day\?.stackout"
    report = wine(
        stackout_exe, "report", pattern, "--process", "w3wp*", "--format", "json", cwd=tmp_path
    )
    assert json.loads(report.stdout)["samples"] == 12
    assert wine(stackout_exe, "diff", pattern).stdout
    missing = wine(stackout_exe, "export", "*.none", "--format", "folded", check=False)
    assert "no file matches *.none" in missing.stderr


def test_a_question_mark_asks_for_help(wine, stackout_exe):
    assert wine(stackout_exe, "/?").stdout.startswith("Usage: stackout COMMAND")
    assert wine(stackout_exe, "record", "/?").stdout.startswith("Usage: stackout record")


@pytest.mark.parametrize(
    "name, shown",
    [
        ("R&D (x86) 5%.stackout", '"R&D (x86) 5%.stackout"'),
        ("MSSQL$SALES.stackout", 'MSSQL"$"SALES.stackout'),
        ("%PATH%.stackout", "FILE"),
    ],
)
def test_a_hint_can_be_pasted_into_cmd(wine, stackout_exe, trace, tmp_path, name, shown):
    note = wine(stackout_exe, "import", trace, "-o", name, cwd=tmp_path).stderr
    arguments = note.rpartition("see more with: stackout ")[2].strip()
    assert arguments == f"report {shown} --view top-down"
    if shown != "FILE":
        # A script spells the percent sign twice.
        line = f"@{windows_path(stackout_exe)} {arguments.replace('%', '%%')}\r\n"
        (tmp_path / "pasted.bat").write_text(line)
        assert "app.exe+0x10" in wine("cmd", "/c", "pasted.bat", cwd=tmp_path).stdout


def test_the_help_offers_only_what_works_on_windows(wine, stackout_exe):
    for command in "record agent report view export diff import doctor".split():
        text = wine(stackout_exe, command, "--help").stdout
        foreign = r"Linux|systemd|cgroup|bpf|ptrace|libpfm|hardware|--functions|\.so\b|\.pl\b|~/| '"
        assert re.findall(foreign, text) == [], command
        assert max(map(len, text.splitlines())) <= 80
    refusal = wine(stackout_exe, "record", "--system", "--functions", "f", check=False)
    assert "--functions works only on Linux" in refusal.stderr


@pytest.mark.parametrize(
    "command",
    ["report --view events", "export --format folded --metric cycles",
     "export --format folded --metric calls"],
)
def test_a_recording_from_windows_gets_no_advice_for_linux(stackout, trace, tmp_path, command):
    stackout("import", trace, "-o", tmp_path / "shop.stackout")
    result = stackout(*command.split(), tmp_path / "shop.stackout", check=False)
    assert "on Windows" in result.stderr and "--analysis" not in result.stderr
