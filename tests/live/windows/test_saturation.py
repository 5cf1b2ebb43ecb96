"""The suspend engine on a simulated server: its real code, on a model of Windows' scheduler.

The simulation has a clock of its own, so the load on this machine changes none of these figures.
"""

import json
import types

import pytest

from support import full

RATE = 199
LONGEST_HOLD = 0.002
BOOST_LIFE = 0.4
LONGEST_EXIT = 1.2  # it waits a second for a watchdog that waits for an answer


@pytest.fixture
def simulate(wine, windows_tool):
    """Also checks what must hold in every run."""

    def simulate(**settings):
        words = (f"{name}={value}" for name, value in settings.items())
        printed = wine(windows_tool("simulate_server"), *words).stdout
        print(printed)
        run = types.SimpleNamespace(**json.loads(printed))
        run.used = sum(run.truth.values())
        assert (run.torn, run.excess_resumptions, run.has_exited) == (0, 0, 1)
        assert run.last_touch < 0 and run.last_sample <= 0
        assert run.left_suspended == 0 or "kill" in settings
        assert run.longest_suspension < LONGEST_HOLD or "freeze" in settings
        return run

    return simulate


def shares(times):
    return {place: time / sum(times.values()) for place, time in times.items()}


def expect_profile(run):
    assert run.samples >= 0.8 * RATE * run.used
    assert shares(run.cpu) == pytest.approx(shares(run.truth | {"no_stack": 0}), abs=0.05)
    assert sum(run.cpu.values()) == pytest.approx(run.used, rel=0.03)


MACHINES = [(1, 4, 2019, 1), (2, 8, 2008, 0), (4, 12, 2022, 1), (8, 40, 2016, 0)]
MORE_MACHINES = [
    (cpus, busy, year, boosts)
    for cpus, busy in [(1, 2), (2, 3), (4, 32), (16, 48), (32, 64)]
    for year, boosts in [(2008, 1), (2012, 0), (2019, 0), (2022, 1)]
]


@pytest.mark.parametrize("seed", [1, full(2)])
@pytest.mark.parametrize(
    "cpus, busy, year, boosts", [*MACHINES, *(full(*machine) for machine in MORE_MACHINES)]
)
def test_more_busy_threads_than_cpus(simulate, cpus, busy, year, boosts, seed):
    run = simulate(cpus=cpus, busy=busy, year=year, boosts=boosts, seed=seed)
    expect_profile(run)
    assert run.longest_gap < 0.05 and run.exit < LONGEST_EXIT


@pytest.mark.parametrize("boosts", [0, 1])
def test_the_target_keeps_its_turns_among_other_programs(simulate, boosts):
    machine = dict(cpus=4, busy=4, others=8, boosts=boosts)
    alone, run = simulate(**machine, rate=0), simulate(**machine)
    expect_profile(run)
    assert run.used == pytest.approx(alone.used, rel=0.1)
    assert run.longest_ready < 2 * alone.longest_ready


@pytest.mark.parametrize(
    "cpus, confined, year, boosts",
    [(4, 2, 2019, 1), (8, 1, 2012, 1), full(8, 4, 2016, 0), full(2, 1, 2022, 1)],
)
def test_a_target_that_saturates_only_the_cpus_of_its_affinity(
        simulate, cpus, confined, year, boosts):
    machine = dict(cpus=cpus, confined=confined, busy=4 * confined, year=year, boosts=boosts)
    alone, run = simulate(**machine, rate=0), simulate(**machine)
    expect_profile(run)
    assert run.longest_ready < 2 * alone.longest_ready


def test_a_target_in_a_processor_group_whose_load_is_unknown(simulate):
    machine = dict(cpus=4, confined=2, busy=8, group=1)
    alone, run = simulate(**machine, rate=0), simulate(**machine)
    expect_profile(run)
    assert run.longest_ready < 2 * alone.longest_ready


@pytest.mark.parametrize("year", [2019, full(2008)])
@pytest.mark.parametrize("cpus, busy, bursts", [(4, 6, 12), (4, 0, 40), (1, 0, 10), full(4, 0, 6)])
def test_threads_that_work_in_bursts(simulate, cpus, busy, bursts, year):
    expect_profile(simulate(cpus=cpus, busy=busy, bursts=bursts, year=year))


def test_a_cpu_that_the_sampler_cannot_have(simulate):
    run = simulate(cpus=4, busy=9, realtime=1)
    expect_profile(run)
    assert run.longest_gap < 0.1


@pytest.mark.parametrize("busy, year", [(2, 2008), (12, 2019)])
def test_threads_that_are_stuck_in_a_driver(simulate, busy, year):
    run = simulate(cpus=4, busy=busy, stuck=2, year=year)
    # Two threads are few enough for both to be left alone at once, each while its boost lasts.
    assert run.longest_gap < (BOOST_LIFE if busy == 2 else 0.05) and run.exit < LONGEST_EXIT
    assert run.samples >= 0.8 * RATE * (run.used - run.truth["driver"])
    # They never tell where they worked.
    assert run.cpu["no_stack"] == pytest.approx(run.truth["driver"], rel=0.15)


@pytest.mark.parametrize("year", [2019, full(2008)])
def test_waits_on_a_saturated_machine(simulate, year):
    run = simulate(cpus=4, busy=12, stuck=1, waits=1, year=year)
    assert run.samples >= 0.8 * RATE * run.used
    assert sum(run.waits.values()) == pytest.approx(13 * 10 - run.used, rel=0.02)
    # The stuck thread's last nine seconds are not given to the stack that it had before.
    assert 7.5 < run.waits["no_stack"] < 9.5


@pytest.mark.parametrize("waits", [0, 1])
def test_the_deadline_holds_while_the_main_thread_is_busy(simulate, waits):
    run = simulate(cpus=4, busy=2, bursts=2, waits=waits, seconds=2, lag=3)
    assert run.exit > 3 and run.last_touch > -0.02
    assert sum(run.cpu.values()) == pytest.approx(run.used, rel=0.03)


def test_each_wait_is_polled_by_the_deadline(simulate):
    """At its usual budget, the engine would not come to all of them."""
    run = simulate(idle=15_000, waits=1, seconds=1)
    assert run.waits["no_stack"] == 0 and run.waits["sleep"] == pytest.approx(15_000, rel=0.1)


@pytest.mark.parametrize("year, left", [(2019, 1), (2022, 0)])
def test_a_state_change_object_ends_a_suspension_when_both_processes_die(simulate, year, left):
    assert simulate(busy=2, seconds=1, kill=1, year=year).left_suspended == left


@pytest.mark.parametrize("year", [2019, 2022])
def test_the_watchdog_resumes_the_thread_of_a_frozen_sampler(simulate, year):
    run = simulate(busy=2, seconds=2, freeze=1, year=year)
    assert 0.1 < run.longest_suspension < 0.4 and run.last_sample > -0.02
