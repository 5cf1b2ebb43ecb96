"""From a driver to the code that caused its work."""

import re

from support import shared_file
from support.synthetic.shop_trace import APP, Shop


def test_the_views_skip_to_the_code_above_a_driver(stackout, imported):
    shop = Shop()
    system = shop.driver + 0x100000
    shop.image(0, system, 0x10000, r"\SystemRoot\system32\ntoskrnl.exe")
    inner, outer = ([system + base + step for step in range(1, 7)] for base in (0x100, 0x200))
    kernel = [*inner, shop.driver + 0x31, *outer]
    shop.sample(shop.pid, 816, [APP + 0x10, APP + 0x21, APP + 0x31], kernel, count=3)
    shop.process(4, "System")
    shop.thread(4, 8)
    shop.sample(4, 8, [], kernel)
    shop.work(APP + 0x50, count=4)
    recording = imported(shop)

    only = ("--module", "FILTER.SYS")
    text = stackout("report", recording.path, "--view", "bottom-up", *only).stdout
    start = "<- ntoskrnl.exe+0x102 <- ... <- filter.sys+0x30 <- ..."
    assert f"75.0% {start} <- app.exe+0x10 <- app.exe+0x20 <- ...\n" in text
    assert f"25.0% {start} in System\n" in text
    rows = recording.report("--view", "callers", "--module", "filter.sys", "--limit", 1)["rows"]
    origins = {row["other_function"]: row["samples"] for row in rows if row["relation"] == "origin"}
    assert rows[0]["function"] == "filter.sys+0x30"
    assert origins == {"app.exe+0x10": 3, "[system]": 1}


def test_a_real_file_system_leads_to_the_virus_scanner(stackout, imported):
    recording = imported(shared_file("etl/net.4.5.2.x64.etl.zip"))
    only = ("--module", "ntfs.sys")
    text = stackout("report", recording.path, "--view", "bottom-up", *only).stdout
    assert re.search(r"<- Ntfs\.sys\+\w+ <- \.\.\. <- MpEngine\.dll", text)
    rows = recording.report("--view", "callers", *only, "--limit", 5)["rows"]
    assert {row["module"] for row in rows} == {"Ntfs.sys"}
    assert "MpEngine.dll" in {row["other_module"] for row in rows if row["relation"] == "origin"}

    shown, hidden = (recording.folded(*only, "--frames", frames) for frames in ("all", "user"))
    assert shown.total == hidden.total == shown.through(r"Ntfs\.sys.*").total
    assert not any(stack.kernel for stack in hidden)
