"""Telling a change from chance, on made-up recordings whose true costs are known."""

import itertools

import pytest

from support.synthetic.made_up import FRAME_LIMIT, VMLINUX, Recording, frame

from .conftest import SHOP, changed, findings


def test_runs_of_one_program_show_nothing_whatever_their_length_and_rate(sampled, diff):
    runs = [sampled(), sampled(), sampled(samples=4000, seconds=4), sampled(samples=400, seconds=1),
            sampled(samples=20_000, seconds=4, period=200_000)]
    for pair in itertools.permutations(runs, 2):
        result = diff(*pair)
        assert (result["rows"], result["whole"]["verdict"]) == ([], "same")


def test_many_small_functions_raise_no_alarm(sampled, diff):
    costs = {("main", f"group_{number % 17}", f"f{number}"): 1 / number for number in range(1, 300)}
    for pair in itertools.combinations([sampled(costs, 20_000) for _ in range(4)], 2):
        assert diff(*pair)["rows"] == []


@pytest.mark.parametrize("length", [{}, {"samples": 120_000, "seconds": 120}])
def test_a_regression_of_a_tenth_is_the_one_finding(sampled, diff, length):
    result = diff(sampled(), sampled(changed(("price", 33)), **length))
    assert findings(result) == [("price", "grew")]
    [row] = result["rows"]
    assert row["growth_percent"] == pytest.approx(10, abs=3)
    assert row["change_percent"] == pytest.approx(3, abs=1)
    assert (row["scope"], row["caller"]) == ("self", "serve")


def test_a_great_regression_does_not_make_the_rest_look_faster(sampled, diff):
    result = diff(sampled(), sampled(changed(("price", 130))))
    assert findings(result) == [("price", "grew")]
    assert result["whole"]["change_percent"] == pytest.approx(100, abs=5)


def test_growth_comes_before_savings(sampled, diff):
    after = changed(("audit", None), ("parse", 10), ("price", 45), ("encrypt", 10))
    assert findings(diff(sampled(), sampled(after))) == [
        ("price", "grew"), ("encrypt", "new"), ("parse", "shrank"), ("audit", "gone")]


def test_a_caller_is_named_when_all_that_it_calls_grew(sampled, diff):
    def costs(factor):
        return SHOP | {("main", "retry", f"step_{number}"): 0.2 * factor for number in range(60)}

    result = diff(sampled(costs(1)), sampled(costs(1.4)))
    assert findings(result) == [("retry", "grew")] and result["rows"][0]["scope"] == "total"


def test_only_the_user_knows_whether_the_work_was_the_same(sampled, diff, stackout):
    before, longer = sampled(), sampled(samples=60_000, seconds=60)
    assert "add --compare total" in stackout("diff", before, longer).stdout
    assert diff(before, longer, "--compare", "rate")["whole"]["verdict"] == "same"
    for after, basis in ((longer, "total"), (sampled(samples=60_000), "rate")):
        whole = diff(before, after, "--compare", basis)["whole"]
        assert whole["verdict"] == "grew" and whole["change_percent"] == pytest.approx(50, abs=1)


def test_a_burst_counts_as_noise_and_the_same_time_spread_out_as_a_change(diff, tmp_path):
    def run(name, extra):
        recording = Recording()
        for step in range(100):
            for stack, cost in SHOP.items():
                recording.add(stack, cost + (stack[-1] == "check") * extra(step), seconds=step / 10)
        return recording.save(tmp_path / name)

    before = run("before", lambda step: 0)
    assert findings(diff(before, run("burst", lambda step: 500 * (step == 50)))) == []
    assert findings(diff(before, run("spread", lambda step: 5))) == [("check", "grew")]


def test_the_cost_of_a_wakeup_is_the_machines(sampled, diff):
    def costs(name, cost):
        return changed((("main", "serve", frame(name, VMLINUX)), cost))

    for name, expected in (("try_to_wake_up", []), ("tcp_sendmsg", [("tcp_sendmsg", "grew")])):
        assert findings(diff(sampled(costs(name, 5)), sampled(costs(name, 15)))) == expected


def test_cut_stacks_leave_only_self_times_to_compare(sampled, diff):
    cut = {stack[-1:]: cost for stack, cost in changed(("price", 45)).items()}
    result = diff(sampled(), sampled(cut, end=FRAME_LIMIT))
    assert findings(result) == [("price", "grew")]
    assert "only self times are compared" in result["warnings"][0]


def test_waits(diff, tmp_path):
    def run(name, locked):
        recording = Recording()
        for step in range(1000):
            recording.wait(["main", "load"], "disk", step / 100, 0.004)
            recording.wait(["main", "take"], "lock", step / 100 + 0.005, locked)
        return recording.save(tmp_path / name, analysis="waits")

    result = diff(run("before", 0.001), run("after", 0.003), "--metric", "wait")
    assert findings(result) == [("take", "grew")] and result["compare"] == "rate"
    assert result["rows"][0]["growth_percent"] == pytest.approx(200, abs=1)
