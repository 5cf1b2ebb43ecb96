"""What import makes of each kind of event, on made-up traces whose answers are known."""

import pytest

from support.synthetic.etl import BEGIN, CLOSING_RUNDOWN, END, FORMATS
from support.synthetic.shop_trace import APP, CHAIN, JIT, NTDLL, PID, ROOT, TID, Shop

DRIVER = "filter.sys+0x40_[k];filter.sys+0x30_[k]"


@pytest.mark.parametrize("pointer_size", [8, 4])
@pytest.mark.parametrize("compression", [0, *FORMATS])
def test_samples_get_both_halves_of_their_stacks(imported, pointer_size, compression):
    shop = Shop(pointer_size=pointer_size)
    shop.thread(PID, 900, "x" * 700)  # makes the longest kind of match
    for turn in range(150):
        shop.cpu = turn % 3
        shop.work(APP + 0x10, count=2)
        shop.work(APP + 0x20, in_driver=True)
    recording = imported(shop, compression=compression, buffer_size=8192)
    assert recording.counts == {
        f"{CHAIN};app.exe+0x10": 300,
        f"{CHAIN};app.exe+0x20;{DRIVER}": 150,
    }
    assert recording.folded("--module", "FILTER.sys", "--process", "w3wp.exe").total == 150
    assert recording.stacks.threads() == {"worker"}
    summary = recording.summary
    assert (summary["start_time"], summary["warnings"]) == ("2020-01-01T00:00:00Z", [])
    assert summary["duration_seconds"] == pytest.approx(0.45, abs=0.001)
    assert summary["guessed_stacks"] == (450 if pointer_size == 4 else 0)


def test_stacks_of_32_bit_code_are_marked_as_approximate(imported):
    shop = Shop(is_wow64=True)
    shop.work(APP + 0x10)
    assert "ETW follows frame pointers" in imported(shop).result.stdout


def test_the_two_stacks_of_a_32_bit_thread_are_joined(imported):
    shop = Shop(is_wow64=True)
    paths = [r"System32\wow64.dll", r"System32\wow64cpu.dll", r"SysWOW64\ntdll.dll"]
    for base, path in enumerate(paths, 1):
        shop.image(PID, base << 28, 0x1000, f"C:\\Windows\\{path}")
    wide = [NTDLL + 0x10, (1 << 28) + 0x21, (2 << 28) + 0x31, (1 << 28) + 0x41, NTDLL + 0x51]
    shop.sample(PID, TID, [*wide, (3 << 28) + 0x61, APP + 0x71, (3 << 28) + 0x81], count=2)
    shop.sample(PID, TID, wide)
    call = "wow64cpu.dll+0x30;wow64.dll+0x20;ntdll.dll+0x10"
    assert imported(shop).counts == {
        f"ntdll.dll+0x80;app.exe+0x70;ntdll.dll+0x60;{call}": 2,
        f"[truncated];{call}": 1,
    }


def test_idle_samples_are_dropped_but_not_interrupts(imported):
    shop = Shop()
    for flags in (0, 0, 0, 1, 2):
        shop.stack(shop.tick(0, shop.driver + 0x30, flags), 0, 0, [shop.driver + 0x30])
    assert imported(shop).counts == {"filter.sys+0x30_[k]": 2}


@pytest.mark.parametrize("pointer_size", [8, 4])
def test_a_kernel_thread_of_any_process_needs_no_user_half(imported, pointer_size):
    shop = Shop(pointer_size=pointer_size)
    shop.process(88, "Registry")
    for pid, tid in ((88, 0x90), (PID, 0x900)):
        shop.thread(pid, tid, kernel_start=shop.driver)
        shop.sample(pid, tid, [], [shop.driver + tid])
    shop.sample(PID, TID, [], [shop.driver + 0x30])
    assert imported(shop).counts == {
        "filter.sys+0x90_[k]": 1,
        "filter.sys+0x900_[k]": 1,
        "[truncated];filter.sys+0x30_[k]": 1,
    }


@pytest.mark.parametrize(
    "build, size, count", [(26100, 0x7000, 3), (26100, 0x10000, 3), (20348, 0x10000, 0)]
)
def test_the_dispatch_code_after_an_image_belongs_to_it(imported, build, size, count):
    """Before 24H2, another allocation may start where an image of whole 64 KB ends."""
    shop = Shop(build=build)
    shop.image(PID, JIT, size, r"C:\shop\rules.dll")
    shop.work(JIT + size + 0x51, count=2)
    shop.work(JIT + size + 0xC4)
    shop.work(JIT + size + 0x1000, count=4)
    recording = imported(shop)
    assert recording.counts.get(f"{CHAIN};[CFG dispatch]", 0) == count
    assert recording.folded("--module", "rules.dll", check=False).total == count


def test_an_unload_may_count_the_pages_after_the_image(imported):
    shop = Shop(build=26100)
    shop.image(PID, JIT, 0x8000, r"C:\shop\rules.dll", BEGIN)
    shop.work(JIT + 0x10)
    shop.thread(PID, 900, phase=BEGIN)
    shop.image(PID, JIT, 0xB000, r"C:\shop\rules.dll", END)
    shop.work(JIT + 0x8051)
    leaves = ["rules.dll+0x10", "[unknown]+0x5008051"]
    assert imported(shop).counts == {f"{CHAIN};{leaf}": 1 for leaf in leaves}


def test_each_sample_weighs_the_interval_of_its_time(imported):
    shop = Shop()
    for interval in (0.004, 0.0005):
        shop.interval(interval)
        shop.work(APP + 0x10, count=100)
    summary = imported(shop).summary
    assert (summary["rate_hz"], summary["samples"], summary["cpu_seconds"]) == (250, 200, 0.45)


def test_one_user_half_serves_all_the_samples_of_a_system_call(imported):
    shop = Shop()
    first = shop.tick(TID, APP + 0x20)
    for _ in range(3):
        time = shop.tick(TID, shop.driver + 0x30)
        shop.stack(time, PID, TID, [shop.driver + 0x30, shop.driver + 0x41])
    shop.stack(first, PID, TID, [APP + 0x20, *ROOT])
    assert imported(shop).counts == {
        f"{CHAIN};app.exe+0x20": 1,
        f"{CHAIN};app.exe+0x20;{DRIVER}": 3,
    }


def test_a_missing_stack_is_never_borrowed(imported):
    shop = Shop()
    shop.tick(TID, APP + 0x10)
    shop.stack(shop.tick(TID, shop.driver + 0x30), PID, TID, [shop.driver + 0x30])
    shop.work(APP + 0x20)
    shop.sample(PID, TID, [APP + 0x30, APP + 0x1001])
    recording = imported(shop)
    assert recording.counts == {
        "[truncated];app.exe+0x10": 1,
        "[truncated];filter.sys+0x30_[k]": 1,
        f"{CHAIN};app.exe+0x20": 1,
        "[truncated];app.exe+0x1000;app.exe+0x30": 1,
    }
    assert recording.summary["cut_stacks"] == {"no_stack": 2, "system_walk": 1}


def test_a_key_stands_for_the_stack_that_is_next_defined(imported):
    shop = Shop()
    for leaf, count, opcode in ((0x10, 3, 35), (0x20, 2, 36)):
        for _ in range(count):
            shop.stack(shop.tick(TID, APP + leaf), PID, TID, [0xABC], opcode=38)
        shop.wait(60)
        shop.define_key(0xABC, [APP + leaf, *ROOT], opcode)
    assert imported(shop).counts == {f"{CHAIN};app.exe+0x10": 3, f"{CHAIN};app.exe+0x20": 2}


def test_methods_are_named_by_their_loads_and_by_the_rundown(imported):
    shop = Shop(is_wow64=True)
    shop.work(JIT + 0x104, count=4)
    for name, count in (("Shop.Cart.Add", 3), ("Shop.Cart.Pay", 2)):
        shop.method(PID, JIT, 0x40, name)
        shop.work(JIT + 4, count)
        shop.method(PID, JIT, 0x40, name, END)
    shop.work(JIT + 4)
    shop.method(PID, JIT + 0x100, 0x40, "Shop.Größe.Main", CLOSING_RUNDOWN)
    shop.assembly(PID, r"C:\shop\Shop.dll")
    recording = imported(shop)
    assert recording.counts == {
        f"{CHAIN};Shop.Größe.Main_[j]": 4,
        f"{CHAIN};Shop.Cart.Add_[j]": 3,
        f"{CHAIN};Shop.Cart.Pay_[j]": 2,
        f"{CHAIN};[unknown]+0x5000004": 1,
    }
    assert recording.folded("--module", "shop.dll").total == 9


def test_addresses_and_ids_that_are_reused(imported):
    shop = Shop()
    for name in ("old.dll", "new.dll"):
        shop.image(PID, JIT, 0x1000, rf"C:\{name}", BEGIN)
        shop.work(JIT + 8)
        shop.image(PID, JIT, 0x1000, rf"C:\{name}", END)
    shop.process(PID, "w3wp.exe", END)
    shop.process(PID, "next.exe", BEGIN)
    shop.thread(PID, TID, phase=BEGIN)
    shop.image(PID, NTDLL, 0x10000, r"C:\Windows\System32\ntdll.dll", CLOSING_RUNDOWN)
    shop.work(JIT + 8)
    recording = imported(shop)
    assert recording.counts == {
        f"{CHAIN};old.dll+0x8": 1,
        f"{CHAIN};new.dll+0x8": 1,
        "ntdll.dll+0x2000;[unknown]+0x401000;[unknown]+0x5000008": 1,
    }
    assert recording.folded("--process", "next.exe").total == 1


def test_lost_events_are_counted(imported):
    shop = Shop(lost_events=500)
    shop.work(APP + 0x10, count=1000)
    recording = imported(shop)
    assert recording.summary["lost_samples"] == pytest.approx(250, abs=2)
    assert "Windows dropped 500 events" in recording.result.stderr


def test_a_trace_without_stacks_says_how_to_get_them(imported):
    shop = Shop()
    shop.tick(TID, APP + 0x10)
    assert "-stackwalk Profile" in imported(shop).result.stderr


def test_a_long_trace_loses_nothing_between_chunks(imported):
    shop = Shop()
    shop.work(APP + 0x10, count=70000)
    assert imported(shop, buffer_size=65536).counts == {f"{CHAIN};app.exe+0x10": 70000}
