"""The checks that the live tests rely on fail when they should."""

import math

import pytest

from support import bounds
from support.chains import SERVICE
from support.stacks import Stacks

MAIN = "_start;__libc_start_main;__libc_start_call_main;main"


def among_right_ones(chain, weight=1):
    return Stacks.parse(f"t;{MAIN};serve;parse 10000\n{f't;{chain}'.rstrip(';')} {weight}")


@pytest.mark.parametrize("chain", [
    f"{MAIN};parse",
    f"{MAIN};serve;parse;reply",
    f"{MAIN};read",
    f"{MAIN};workload_wait;parse",
    f"{MAIN};serve;service+0x1100",
    "_start;__libc_start_main;serve;parse",
    "serve;parse",
    "_start;0x41414141",
    "libc.so.6+0x10;service+0x1100",
    "[truncated];main;parse",
    "[truncated];parse;serve",
    "[truncated];bait;0x7f00",
])
def test_one_wrong_stack_in_ten_thousand_fails(chain):
    with pytest.raises(pytest.fail.Exception, match="1 of 10001 samples are not"):
        among_right_ones(chain).expect(SERVICE)


@pytest.mark.parametrize("chain", [
    MAIN, f"{MAIN};workload_wait;read", "_start;_dl_start", "_start;__libc_start_main;exit", "",
    "[truncated];serve;parse", "[truncated];serve;0x7f00", "[truncated]",
])
def test_true_stacks_pass(chain):
    among_right_ones(chain).expect(SERVICE)


def test_cut_stacks_are_counted_apart():
    stacks = among_right_ones("[truncated];serve;parse", 50)
    stacks.expect(SERVICE, cut=0.005)
    for check in (lambda: stacks.expect(SERVICE), stacks.expect_whole):
        with pytest.raises(pytest.fail.Exception, match="50 of 10050 stacks are cut"):
            check()


def test_nothing_does_not_pass():
    with pytest.raises(pytest.fail.Exception, match="only 0 samples"):
        Stacks.parse(f"t;{MAIN};workload_wait;read 1000").expect(SERVICE)
    with pytest.raises(pytest.fail.Exception, match="more samples are besides"):
        among_right_ones("", 10001).expect(SERVICE)
    few = Stacks.parse("t;a 3")
    with pytest.raises(AssertionError, match="too few"):
        few.expect_share(few, 0.5)


@pytest.mark.parametrize("share, samples", [(0.001, 900), (0.3, 200), (0.95, 1000)])
def test_the_bounds_are_the_binomial_tails(share, samples):
    def chance(counts):
        return sum(math.comb(samples, n) * share**n * (1 - share) ** (samples - n) for n in counts)

    low, high = bounds.min_count(share, samples), bounds.max_count(share, samples)
    assert chance(range(high + 1, samples + 1)) <= 1e-6 < chance(range(high, samples + 1))
    assert chance(range(low)) <= 1e-6 < chance(range(low + 1))
