"""The events chosen for several processors, and their encodings against libpfm4's tables."""

import os

import pytest

from support import run

HARDWARE, SOFTWARE, RAW = 0, 1, 4
USUAL = {"cycles": (HARDWARE, 0), "instructions": (HARDWARE, 1), "cache-misses": (HARDWARE, 3),
         "branch-misses": (HARDWARE, 5), "page-faults": (SOFTWARE, 2),
         "context-switches": (SOFTWARE, 3), "cpu-migrations": (SOFTWARE, 4)}
OLD = {"IDQ_UOPS_NOT_DELIVERED.CORE", "UOPS_ISSUED.ANY", "UOPS_RETIRED.RETIRE_SLOTS"}
NO_SMT = OLD | {"INT_MISC.RECOVERY_CYCLES"}
SMT = OLD | {"INT_MISC.RECOVERY_CYCLES_ANY", "CPU_CLK_UNHALTED.ONE_THREAD_ACTIVE",
             "CPU_CLK_UNHALTED.REF_XCLK"}
NEW = {"TOPDOWN.SLOTS_P", "UOPS_RETIRED.SLOTS", "TOPDOWN.BACKEND_BOUND_SLOTS",
       "IDQ_UOPS_NOT_DELIVERED.CORE"}
DROPPED, CLEARS = {"INT_MISC.UOP_DROPPING"}, {"INT_MISC.CLEARS_COUNT"}
# The kernel sets these bits itself: user, system, interrupt and enable.
KERNELS_BITS = 0x530000


@pytest.fixture
def plan(tool, tmp_path):
    """For each CPU, each event's type and config."""

    def plan(model, *names, smt=False, vendor="GenuineIntel", units=None, cpus=1, pmu=None):
        files = {"cpuinfo": f"processor\t: 0\nvendor_id\t: {vendor}\ncpu family\t: 6\n"
                            f"model\t\t: {model}\nmodel name\t: 11th Gen\n",
                 "devices/system/cpu/smt/active": f"{smt:d}\n"}
        for unit, (number, listed) in (units or {}).items():
            files[f"bus/event_source/devices/{unit}/type"] = f"{number}\n"
            files[f"bus/event_source/devices/{unit}/cpus"] = f"{listed}\n"
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        environment = os.environ | ({"LIBPFM_FORCE_PMU": pmu} if pmu else {})
        output = run(tool("plan_counters"), tmp_path, tmp_path, cpus, *names, env=environment)
        plans = [{} for _ in range(cpus)]
        for cpu, name, kind, config in map(str.split, output.stdout.splitlines()):
            plans[int(cpu)][name] = (int(kind), int(config) & ~KERNELS_BITS)
        return plans

    return plan


@pytest.mark.parametrize(("model", "pmu", "smt", "terms"), [
    (0x3C, "hsw", False, NO_SMT),
    (0x4F, "bdw_ep", True, SMT),
    (0x5E, "skl", False, NO_SMT),
    (0x55, "skx", True, SMT),
    (0x6A, "icx", True, NEW | DROPPED | CLEARS),
    (0x8F, "spr", True, NEW | DROPPED),
])
def test_top_down_terms(plan, model, pmu, smt, terms):
    (ours,) = plan(model, smt=smt)
    assert set(ours) == set(USUAL) | terms
    assert {name: ours[name] for name in USUAL} == USUAL
    spelled = {name: name.replace("CPU_CLK_UNHALTED", "CPU_CLK_THREAD_UNHALTED") for name in terms}
    (theirs,) = plan(model, *spelled.values(), pmu=pmu)
    # libpfm4 4.13 has event 0 here, where Intel's tables have 0xA4.
    theirs["TOPDOWN.BACKEND_BOUND_SLOTS"] = (RAW, 0x02A4)
    assert {name: ours[name] for name in terms} == {name: theirs[spelled[name]] for name in terms}


@pytest.mark.parametrize(("vendor", "model"), [
    ("AuthenticAMD", 0x55), ("GenuineIntel", 0xBE), ("GenuineIntel", 0), ("GenuineIntel", 0x155)])
def test_other_processors_get_no_terms(plan, vendor, model):
    assert plan(model, vendor=vendor) == [USUAL]


def test_hybrid(plan):
    units = {"cpu_core": (4, "0-1,3"), "cpu_atom": (10, "2")}
    plans = plan(0xBD, units=units, cpus=4)
    assert plans[0] == plans[1] == plans[3]
    assert set(plans[0]) == set(USUAL) | NEW
    assert set(plans[2]) == set(USUAL)
    assert plans[0]["TOPDOWN.SLOTS_P"] == (4, 0x01A4)
    assert plans[0]["instructions"] == (HARDWARE, 4 << 32 | 1)
    assert plans[2]["instructions"] == (HARDWARE, 10 << 32 | 1)
    assert plans[2]["page-faults"] == USUAL["page-faults"]


def test_named_events(plan):
    (events,) = plan(0x5E, "MEM_LOAD_RETIRED:L3_MISS", "topdown", "Cycles", pmu="skl")
    assert set(events) == NO_SMT | {"MEM_LOAD_RETIRED:L3_MISS", "cycles"}
    assert events["MEM_LOAD_RETIRED:L3_MISS"] == (RAW, 0x20D1)
