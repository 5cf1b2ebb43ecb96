"""`record --system`, against the fake of Windows' tracing."""

from support.synthetic.etl import BEGIN, END
from support.synthetic.shop_trace import APP, CHAIN, NTDLL, ROOT, Shop

IN_DPC = 1
BRIEF, PROTECTED, COMPRESSION = 70000, 70004, 70012


def test_every_process_kernel_thread_and_interrupt(etw, attach, build, launch):
    running = launch(build("rates.c"), "idle").windows_pid
    shop = Shop(running)
    shop.process(4, "System")
    shop.thread(4, 8)
    shop.process(COMPRESSION, "MemCompression")
    shop.thread(COMPRESSION, 9008, kernel_start=shop.driver)
    shop.process(PROTECTED, "MsMpEng.exe")
    shop.thread(PROTECTED, 9004)
    shop.image(PROTECTED, NTDLL, 0x7000, r"C:\Windows\System32\ntdll.dll")
    shop.write(etw.folder / "opening.etl")
    recorder = attach("--system", program=etw.program, env=etw.env)
    assert "the whole system" in recorder.outputs()[1]

    shop.records.clear()
    shop.work(APP + 0x10, count=30, in_driver=True)
    shop.sample(4, 8, [], [shop.driver + 0x60], count=7)
    shop.sample(PROTECTED, 9004, [NTDLL + 0x10, NTDLL + 0x21], [shop.driver + 0x90], count=2)
    shop.sample(PROTECTED, 9004, [NTDLL + 0x7051, NTDLL + 0x21], count=4)
    shop.sample(COMPRESSION, 9008, [], [shop.driver + 0xA0], count=6)
    late = shop.driver + 0x100000
    shop.image(0, late, 0x10000, r"\SystemRoot\system32\drivers\late.sys", BEGIN)
    for _ in range(3):
        shop.stack(shop.tick(0, late + 0x70, IN_DPC), 0, 0, [late + 0x70])
        shop.tick(0, shop.driver + 0x80)
    shop.process(BRIEF, "brief.exe", BEGIN, parent=BRIEF + 8)
    shop.thread(BRIEF, 9000, phase=BEGIN)
    shop.image(BRIEF, NTDLL, 0x10000, r"C:\Windows\System32\ntdll.dll", BEGIN)
    shop.image(BRIEF, APP, 0x10000, r"C:\shop\app.exe", BEGIN)
    shop.sample(BRIEF, 9000, [APP + 0x20, *ROOT], count=5)
    shop.wait(0.001)
    shop.process(BRIEF, "brief.exe", END)
    etw.replay(shop.write)

    stacks = recorder.stop().stacks
    assert {";".join([stack.thread, *stack.frames]): stack.weight for stack in stacks} == {
        f"worker;{CHAIN};app.exe+0x10;filter.sys+0x40_[k];filter.sys+0x30_[k]": 30,
        "System;filter.sys+0x60_[k]": 7,
        "MsMpEng.exe;ntdll.dll+0x20;ntdll.dll+0x10;filter.sys+0x90_[k]": 2,
        "MsMpEng.exe;ntdll.dll+0x20;[CFG dispatch]": 4,
        "MemCompression;filter.sys+0xa0_[k]": 6,
        "Idle;late.sys+0x70_[k]": 3,
        f"brief.exe;{CHAIN};app.exe+0x20": 5,
    }
    assert "cannot attach" not in recorder.outputs()[1]
    assert etw.sessions() == []


def test_the_suspend_engine_refuses(attach):
    result = attach("--system", "--engine", "suspend", wait=False).finish(check=False).result
    assert result.returncode == 1
    assert "--system needs the etw engine" in result.stderr
