"""What all commands share: help, flags, errors, exit codes and where the output goes."""

import os
import pty
import re
import signal

import pytest

from support.synthetic import made_up

WRITERS = [["report"], ["export", "--format", "folded"]]


@pytest.fixture
def shop(tmp_path):
    return made_up.shop().save(tmp_path / "shop.stackout")


def test_version(stackout):
    assert re.fullmatch(r"stackout \d+\.\d+\.\d+\n", stackout("--version").stdout)


def test_no_command_is_wrong_usage(stackout):
    result = stackout(check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr == stackout("--help").stdout == stackout("help").stdout
    assert result.stderr == stackout("/?").stdout == stackout("-?").stdout


@pytest.mark.parametrize("command", "record agent report view export diff import doctor".split())
def test_help_of_a_command(stackout, command):
    text = stackout("help", command).stdout
    assert text == stackout(command, "--help").stdout == stackout(command, "x", "-h").stdout
    assert text == stackout(command, "-?").stdout
    assert text.startswith(f"Usage: stackout {command} ")
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize("words, message", [
    ("reprot", "unknown command 'reprot'\n  did you mean: stackout report\n"),
    ("help exprt", "did you mean: stackout export"),
    ("-p 12", "expected a command before -p"),
    ("--version now", "unexpected argument 'now'"),
    ("report", "name the recording"),
    ("report a b", "unexpected argument 'b' after 'a'"),
    ("report a --veiw log", "unknown flag --veiw\n  did you mean --view?\n"),
    ("report a --lim 3", "unknown flag --lim\n  did you mean --limit?\n"),
    ("report a -output b", "unknown flag -output\n  did you mean --output?\n"),
    ("report a -x", "unknown flag -x\n  see: stackout report --help\n"),
    ("report a --view", "--view needs a value"),
    ("report a --view=", "--view needs a value"),
    ("report a -o", "-o needs a value"),
    ("report a -o --view log", "-o needs a value"),
    ("report a --help=me", "--help takes no value"),
    ("report a --view log --view lines", "--view was given twice"),
    ("report a --view bottomup", "did you mean bottom-up?"),
    ("report a --format xml", "--format takes text, csv or json, not 'xml'"),
    ("report a --frames user-only", "--frames takes all, user or user-plus-one"),
    ("report a --limit -1", "--limit takes a whole number from 0 to"),
    ("report a --limit 1.5", "--limit takes a whole number"),
    ("report a --limit 18446744073709551617", "--limit takes a whole number"),
    ("report a --time 5", "--time takes FROM:TO"),
    ("report a --time 1:30:00", "--time takes FROM:TO"),
    ("report a --time 5:2", "TO must be later than FROM"),
    ("report a --time 1,5:2", "write decimals with a point"),
    ("report a --time -1:2", "cannot be negative"),
    ("report a --time nan:", "not 'nan'"),
    ("report a --time :inf", "not 'inf'"),
    ("report a --time :99999999999h", "at most 100 years"),
    ("report a --view bottom-up --metric calls", "--metric calls is for export"),
    ("report a --view log --thread x", "--thread does not apply to the log"),
    ("report a --format csv --limit 3", "--limit does not apply"),
    ("export a", "--format folded"),
    ("export a --format prof", "did you mean pprof?"),
    ("record --system -a calls", "does not go with --system"),
    ("record -p 1 --functions main", "--functions goes with --analysis calls"),
    ("export a --format folded --limit 3", "unknown flag --limit"),
])
def test_wrong_usage(stackout, words, message):
    result = stackout(*words.split(), check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert result.stderr.endswith(" --help\n")


def test_flags_go_anywhere_and_in_either_form(stackout, shop):
    expected = stackout("report", shop, "--view", "threads").stdout
    assert stackout("report", "--view=THREADS", shop).stdout == expected
    assert stackout("report", shop, "--view", "threads", "-o", "-").stdout == expected
    strict = {**os.environ, "POSIXLY_CORRECT": "1"}
    assert stackout("report", shop, "--view", "threads", env=strict).stdout == expected
    shop.rename(shop.with_name("-x"))
    assert stackout("report", "--view", "threads", "--", "-x", cwd=shop.parent).stdout == expected


def test_errors_escape_what_they_quote(stackout):
    result = stackout("report", "no\x1b[2J\nfile", check=False)
    assert result.returncode == 1
    assert result.stderr.startswith("stackout: cannot read no\\x1b[2J\\x0afile\n  opening it")


@pytest.mark.parametrize("no_colour, coloured", [("", True), ("1", False)])
def test_colour_follows_the_terminal(stackout, no_colour, coloured):
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as terminal:
        environment = {**os.environ, "TERM": "xterm", "NO_COLOR": no_colour}
        stackout("reprot", check=False, stderr=terminal, env=environment)
        assert screen.read(4096).startswith(b"\x1b[" if coloured else b"stackout:")


@pytest.mark.parametrize("command", WRITERS)
def test_output_file(stackout, shop, command):
    output = shop.with_name("out")
    output.write_text("old\n" * 1000)
    assert stackout(*command, shop, "-o", output).stdout == ""
    assert output.read_text() == stackout(*command, shop).stdout


@pytest.mark.parametrize("command", WRITERS)
def test_output_never_replaces_the_recording(stackout, shop, command):
    before = shop.read_bytes()
    link = shop.with_name("link")
    link.symlink_to(shop)
    result = stackout(*command, shop, "-o", link, check=False)
    assert result.returncode == 2 and "it is the recording being read" in result.stderr
    result = stackout(*command, shop.parent, "-o", shop, check=False)
    assert result.returncode == 2 and "it is a recording" in result.stderr
    assert shop.read_bytes() == before


@pytest.mark.parametrize("command", WRITERS)
def test_failure_leaves_an_existing_output_alone(stackout, shop, command):
    output = shop.with_name("out")
    output.write_text("precious")
    for words in ([__file__], [shop, "--thread", "absent"]):
        assert stackout(*command, *words, "-o", output, check=False).returncode == 1
        assert output.read_text() == "precious"


@pytest.mark.parametrize("command", [*WRITERS, ["report", "--help"]])
def test_full_disk_is_a_failure(stackout, shop, command):
    with open("/dev/full", "wb") as full:
        result = stackout(*command, shop, stdout=full, check=False)
    assert result.returncode == 1
    assert result.stderr.count("No space left on device") == 1


@pytest.mark.parametrize("command", WRITERS)
def test_unwritable_output(stackout, shop, command):
    result = stackout(*command, shop, "-o", shop.parent / "absent" / "out", check=False)
    assert result.returncode == 1
    assert "cannot write to" in result.stderr and "No such file" in result.stderr


@pytest.mark.parametrize("command", WRITERS)
@pytest.mark.parametrize("default_action, code", [(True, -signal.SIGPIPE), (False, 0)])
def test_closed_pipe_is_quiet(stackout, shop, command, default_action, code):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        result = stackout(*command, shop, stdout=pipe, check=False, restore_signals=default_action)
    assert (result.returncode, result.stderr) == (code, "")
