"""`stackout view`, and what its page may and may not hold."""

import os

import pytest

from support.synthetic import made_up
from support.synthetic.made_up import Module, Thread, frame

HOSTILE = ["</script><script>alert(1)</script>", "<img src=http://localhost:1/ onerror=alert(1)>",
           "\"'`${alert(1)}<!--", "{{script}}"]


@pytest.fixture
def recording(tmp_path):
    return made_up.shop().save(tmp_path / "shop.stackout")


@pytest.mark.parametrize("name", HOSTILE)
def test_names_stay_text_and_the_page_makes_no_request(view, browser, tmp_path, name):
    made, thread = made_up.Recording(), Thread(1, 1, name, name)
    stack = [frame(name, Module(name.replace("/", "")), name, 1)]
    made.add(stack, 5, thread)
    made.wait(stack, "lock", 1, 1, thread, file=name, waker=(thread, stack))
    made.wait(stack, "disk", 3, 1, thread, file=name, device=name)
    made.log(0, made_up.WARNING, name)
    page = view(made.save(tmp_path / "odd.stackout", target=name, analysis="waits"))
    assert browser("title").startswith(name)
    for tab in browser("texts", "nav a"):
        if tab == "Flame graph":
            browser("focus", ".flame-scroller")
            browser.press("ArrowDown")
        assert name in browser("textContent", "main"), tab
        assert browser("evaluate", "document.querySelectorAll('img, script').length") == 2
        browser.press("]")
    assert [url.split("#")[0] for url in browser("requests")] == [page.path.as_uri()]


def test_bytes_that_are_not_text_are_spelled_out(view, browser):
    made = made_up.Recording()
    made.add(["caf\udce9"])
    assert view(made).rows("Functions", view="bottom-up")[0]["function"] == "caf\\xe9"


def test_a_page_holds_only_what_passes_the_commands_filters(view, browser, recording):
    view(recording, "--process", "helper", view="bottom-up")
    assert [row["function"] for row in browser("rows", "Functions")] == ["do_exit", "[no frames]"]
    data = browser("evaluate", """new Response(new Blob([Uint8Array.from(
        atob(document.getElementById('data').textContent), c => c.charCodeAt(0))])
        .stream().pipeThrough(new DecompressionStream('deflate'))).text()""")
    assert "do_exit" in data and "parse" not in data and "compression" not in data


def test_a_page_that_was_cut_short_says_so(view, browser, recording):
    page = view(recording)
    text = page.path.read_text()
    start = text.index('type="text/plain">') + 40
    page.path.write_text(text[:start] + text[start + 40:])
    browser.open(page.path)
    assert "This page is damaged" in browser("innerText", "body")


def test_source_is_embedded_only_when_asked_for(view, browser, recording, tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "parse.c").write_text("".join(f"line <{n}>\r\n" for n in range(1, 12)))
    view(recording, view="source")
    assert "--source DIR" in browser("innerText", ".notice")
    rows = view(recording, "--source", tmp_path).rows("Source", view="source")
    assert [row["text"] for row in rows] == [f"line <{n}>" for n in range(1, 12)]
    assert [rows[6]["self_seconds"], rows[8]["self_seconds"]] == ["0.045", None]
    assert rows[8]["total_percent"] == "20"


@pytest.mark.parametrize("spelling", ["{}", "{}/", "{}/."])
def test_a_file_is_not_given_to_its_namesake(view, tmp_path, spelling):
    (tmp_path / "zip").mkdir()
    (tmp_path / "zip" / "util.c").write_text("one\ntwo\n")
    made = made_up.Recording()
    made.add([frame("app", file="/build/app/util.c", line=1)], 5)
    made.add([frame("zip", file="/build/vendor/zip/util.c", line=2)], 3)
    rows = view(made, "--source", spelling.format(tmp_path / "zip")).rows("Source", view="source")
    assert [(row["text"], row["self_seconds"]) for row in rows] == [("one", None), ("two", "0.003")]


@pytest.mark.parametrize("name",
                         ["../secret.c", "{}/secret.c", "link.c", "folder/secret.c", "fifo.c"])
def test_a_recording_cannot_reach_outside_the_source_folder(stackout, tmp_path, name):
    (tmp_path / "secret.c").write_text("secret\n")
    source = tmp_path / "src"
    source.mkdir()
    (source / "link.c").symlink_to(tmp_path / "secret.c")
    (source / "folder").symlink_to(tmp_path)
    os.mkfifo(source / "fifo.c")
    made = made_up.Recording()
    made.add([frame("f", file=name.format(tmp_path), line=1)])
    path = made.save(tmp_path / "made.stackout")
    assert "embedded no source" in stackout("view", path, "--source", source, "-o", "-").stderr


def test_the_default_name_replaces_only_a_page_of_ours(stackout, recording, tmp_path):
    page = tmp_path / "shop.html"
    for _ in range(2):
        assert "wrote shop.html" in stackout("view", recording, "--no-open", cwd=tmp_path).stderr
    assert page.stat().st_mode & 0o077 == 0
    assert page.read_text() == stackout("view", recording, "-o", "-").stdout
    page.write_text("<html>mine")
    result = stackout("view", recording, cwd=tmp_path, check=False)
    assert (result.returncode, page.read_text()) == (1, "<html>mine")
    assert "-o" in result.stderr


@pytest.mark.parametrize(("flags", "code", "words"), [
    (["--source", "missing"], 2, "takes a folder"),
    (["-o", "shop.stackout"], 2, "recording"),
    (["--thread", "nobody"], 1, "nobody"),
    (["-o", "missing/page.html"], 1, "No such file"),
])
def test_failures_name_their_cause(stackout, recording, tmp_path, flags, code, words):
    result = stackout("view", recording, *flags, cwd=tmp_path, check=False)
    assert result.returncode == code and words in result.stderr
    assert os.listdir(tmp_path) == ["shop.stackout"]


def test_the_windows_build_has_the_viewer_too(wine, stackout_exe, browser, recording, tmp_path):
    (tmp_path / "parse.c").write_text("first\n" * 10)
    page = tmp_path / "page.html"
    wine(stackout_exe, "view", recording, "-o", page, "--source", tmp_path, "--no-open")
    browser.open(page, view="source")
    assert browser("rows", "Source")[6]["self_percent"] == "45"
    assert browser("rows", "Source")[6]["text"] == "first"


def test_a_page_needs_only_one_read_of_a_pipe(stackout, tmp_path):
    recording = made_up.shop().save(tmp_path / "shop.stackout")
    piped = stackout("view", "/dev/stdin", "-o", "-", input=recording.read_bytes(), text=False)
    assert piped.stdout == stackout("view", recording, "-o", "-", text=False).stdout
