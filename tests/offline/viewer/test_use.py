"""What a reader does with the page, with the mouse and with the keyboard."""

import pytest

from support import full
from support.synthetic import made_up
from support.synthetic.made_up import DOTNET, JAVA, JIT, LIBC, VMLINUX, Module, frame
from support.synthetic.wait_recordings import service

FLAME_ROW = 19


def samples(browser):
    return int(browser("getAttribute", ".whole", "data-samples"))


def point(browser, selector, across, down=0.5):
    box = browser("box", selector)
    return box["x"] + across * box["width"], box["y"] + down * box["height"]


def test_the_summary_says_how_far_to_trust_it(view, browser, tmp_path):
    path = made_up.shop().save(tmp_path / "cut.stackout", lost=7, complete=False)
    page = view(path)
    whole_stacks = f"{page.report('summary')['whole_stacks_percent']:.1f}%"
    text = browser("innerText", "main")
    assert whole_stacks in text and "7 more lost" in text
    assert "libz.so.1 has no symbols" in text and "The recording is incomplete" in text
    browser.do("click", "button.more")
    assert browser("texts", ".measures h2") == ["Samples", "Stack quality", "The machine's share",
                                                "Collection log"]
    assert whole_stacks in browser("innerText", ".measures")


def test_only_the_views_with_data_have_tabs(view, browser):
    always = ["Summary", "Bottom-up", "Top-down", "Caller/callee", "Flame graph", "Timeline"]
    view(made_up.shop())
    assert browser("texts", "nav a") == [*always, "Calls", "Source"]
    view(service(), analysis="waits")
    assert browser("texts", "nav a") == [*always, "Waits", "Locks", "I/O"]


def test_filters_live_in_the_fragment_so_back_and_reload_work(view, browser):
    view(made_up.shop(), view="bottom-up")
    browser.do("selectOption", "[name=thread]", "101")
    browser.do("selectOption", "[name=module]", "libz.so.1")
    browser.do("reload")
    assert browser.state == {"view": "bottom-up", "thread": "101", "module": "libz.so.1"}
    for count in (16, 21):
        assert samples(browser) == count
        browser.do("goBack")
    assert samples(browser) == 100
    assert browser("inputValue", "[name=thread]") == ""


@pytest.mark.parametrize("value", [
    "-1", "__proto__", *map(full, ["1e999", "99999999999", "x:y.z", "0"])])
def test_no_fragment_breaks_a_view(view, browser, value):
    view(service(), analysis="waits")
    tabs = browser("evaluate", "[...document.querySelectorAll('nav a')].map(a => a.hash.slice(6))")
    for tab in tabs:
        for keys in ("fn group zoom lane wait sample file metric frames", "from", "to", "thread"):
            browser.go(view=tab, **dict.fromkeys(keys.split(), value))
            assert browser("innerText", "main")


def test_the_keyboard_reaches_views_trees_and_search(view, browser):
    view(made_up.shop())
    browser.press("2", "/", *"pars")
    assert [row["function"] for row in browser("rows", "Functions")] == ["parse"]
    browser.press("Tab")
    while not browser("evaluate", "document.activeElement.matches('.grid')"):
        browser.press("Tab")
    browser.press("ArrowDown", "*")
    rows = [(row["depth"], row["function"], row["self_samples"])
            for row in browser("rows", "Functions")]
    assert rows[:4] == [(0, "parse", "45"), (1, "serve", "30"), (2, "main", "30"),
                        (1, "walk", "10")]
    browser.press("ArrowDown", "Enter")
    assert browser("texts", ".focus h2") == ["serve"]
    browser.press("]")
    assert browser.state["view"] == "flame"


def test_a_column_sorts(view, browser):
    view(made_up.shop(), view="bottom-up")
    browser.do("click", "[role=columnheader] button:text-is('Total')")
    assert [row["function"] for row in browser("rows", "Functions")][0] == "main"


@pytest.mark.parametrize("selector", [".overview", ".lane"])
def test_dragging_over_a_range_filters_every_view(view, browser, selector):
    view(made_up.shop(), view="timeline")
    browser("mouse.move", *point(browser, selector, 0.15))
    browser("mouse.down")
    browser("mouse.move", *point(browser, selector, 0.35))
    browser.do("mouse.up")
    assert [float(browser.state[key]) for key in ("from", "to")] == pytest.approx([1.5, 3.5],
                                                                                  abs=0.05)
    for key in "234":
        browser.press(key)
        assert samples(browser) == 35


def test_a_wait_leads_to_its_waker(view, browser):
    view(service(), analysis="waits", view="timeline")
    browser.do("mouse.click", *point(browser, ".row:has([data-value='101']) .lane", 0.25))
    details = browser("innerText", "aside")
    assert "request (101) waited from 1 s on cache_lock" in details
    assert "Released by writer (102)" in details and "refresh" in details
    browser.do("click", "a.waker")
    assert "writer (102) waited from 0.5 s on /data/log" in browser("innerText", "aside")
    browser.do("goBack")
    browser("focus", ".grid")
    browser.press("Enter")
    assert "/data/log" in browser("innerText", "aside")


def test_a_lane_shows_the_threads_states(view, browser):
    view(service(), analysis="waits", view="timeline")
    lane = ".row:has([data-value='101']) .lane canvas"
    box = browser("box", lane)
    colours = [bytes(browser("colour", lane, box["width"] * seconds / 10,
                             box["height"] - 2)[:3]).hex()
               for seconds in (2, 4.25, 7, 9.2)]
    assert colours == ["e0564d", "e8b339", "4b8fe2", "3fa866"]


def test_the_flame_graph_zooms_searches_and_inverts(view, browser):
    view(made_up.shop(), view="flame")
    browser("focus", ".flame-scroller")
    browser.press("ArrowDown", "ArrowDown", "Enter")
    assert browser("innerText", ".details").split()[0] == "65.0%"
    assert browser("box", ".flame-cursor")["width"] == browser("box", ".flame-rows")["width"]
    browser.press("Escape")
    assert "zoom" not in browser.state
    browser.do("fill", "#search", "WRITE")
    assert browser("innerText", "[role=status]") == "15.0% matches"
    browser.do("click", "button:text-is('Inverted')")
    box = browser("box", ".flame-rows")
    browser.do("mouse.click", box["x"] + 5, box["y"] + 1.5 * FLAME_ROW)
    assert {"45.0%", "parse"} <= set(browser("innerText", ".details").split())


def test_each_kind_of_code_has_its_colour(view, browser):
    made = made_up.Recording()
    java, dotnet = (Module(name, JIT, runtime=runtime) for name, runtime in
                    (("[java]", JAVA), ("[dotnet]", DOTNET)))
    made.add(["main", frame("A.b", java), frame("C.d", dotnet), frame("read", LIBC),
              frame("sys_read", VMLINUX)])
    view(made, view="flame")
    drawn = [tuple(browser("colour", ".flame canvas", 600, (row + 0.5) * FLAME_ROW)[:3])
             for row in range(1, 6)]
    legend = dict(browser("evaluate", "[...document.querySelectorAll('.legend li')]"
                          ".map(item => [item.innerText, item.firstChild.style.background])"))
    assert [f"rgb{colour}" for colour in drawn] == [
        legend[kind] for kind in ("User", "Java", ".NET", "System", "Kernel")]
    assert len(set(drawn)) == 5


def test_light_and_dark(view, browser):
    def brightness():
        colour = browser("evaluate", "getComputedStyle(document.body).backgroundColor")
        return sum(map(int, colour[4:-1].split(",")[:3])) / 3

    view(made_up.shop(), options={"colorScheme": "dark"})
    assert brightness() < 60
    browser.do("click", ".theme")
    assert brightness() > 200


def test_every_view_fits_a_small_laptop(view, browser):
    view(service(), analysis="waits", options={"viewport": {"width": 1280, "height": 640}})
    for _ in browser("texts", "nav a"):
        size = browser("evaluate",
                       "(({scrollWidth: w, scrollHeight: h}) => [w, h])(document.documentElement)")
        assert size == [1280, 640], browser.state
        browser.press("]")
