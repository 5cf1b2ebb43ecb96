"""The stacks of the workloads that several test files use."""

import re

from .stacks import MAIN, THREAD, call, down

SERVICE = down(MAIN, "serve", "(?:parse|compute|reply)")

CHAIN_FRAMES = "plain dynamic clobbering realigned_and_dynamic variadic realigned spin".split()
CHAIN = down(MAIN, *CHAIN_FRAMES)

# family.c, as it starts and reaps its children, and those of them that do not exec.
PARENT = f"{MAIN};{call('fork', 'wait', 'exec')}"
IN_CHILD = down(f"{MAIN};in_child", f"(?:spin|{call('workload_bound', 'exit')})")
FAMILY = f"{PARENT}|{IN_CHILD}"

TAKING_TURNS = down(f"{THREAD};take_turns", f"(?:spin|{call('sem_wait', 'sem_post')})")

ENTRY = f"(?:{down('save_entry', call('pwrite'))}|{down('load_entry', call('pread'))})"
LEDGER = f"{MAIN};(?:{down('serve', ENTRY)}|{call('open', 'clock')})"


def using_plugin(turn, work):
    """loader.c, in use_first or use_second."""
    inner = f"(?:{down('plugin_run', work)}|{call('dlopen', 'dlsym', 'dlclose')})"
    return down(f"{MAIN};use_{turn}", "use", inner)


def expect_cut_off(stacks, samples):
    """Of service.c, in a file that was not finished: the last addresses may lack their names."""
    unnamed = r"service\+0x[0-9a-f]+"
    stacks.expect(down(MAIN, f"(?:serve|{unnamed})", f"(?:parse|compute|reply|{unnamed})"), samples)
    assert stacks.matching(SERVICE).total >= samples


def expect_spawned(stacks):
    """Of family.c, which runs service.c again and again."""
    stacks.expect(f"{PARENT}|{SERVICE}", cut=0.01)
    stacks.expect_share(stacks.through("serve"), 0.6)


def callers(frames):
    """scale/callers.c. A leaf under the other caller, or at another depth, is a wrong stack."""
    deep = [
        rf"{caller}(?:(?:;descend){{0,{frames}}}|(?:;descend){{{frames}}};{down(leaf, 'spin')})"
        for caller, leaf in (("reading", "read_leaf"), ("writing", "write_leaf"))
    ]
    others = [down("shallow", "spin"), call("sched_yield", "workload_visit_cpu")]
    serving = down(f"{THREAD};serve", f"(?:{'|'.join(deep + others)})")
    return f"{serving}|{MAIN};{call('pthread_create', 'pause')}"


def count_workers(recording):
    found = re.search(r"unwound with the help of (\d+) worker", recording.log())
    return int(found[1]) if found else 0
