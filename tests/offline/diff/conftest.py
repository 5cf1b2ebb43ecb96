import itertools
import json
import random

import pytest

from support.synthetic.made_up import Recording

# Stacks by their cost for one unit of work.
SHOP = {("main", "serve", name): cost for name, cost in
        {"parse": 20, "check": 10, "look_up": 15, "price": 30, "render": 20, "audit": 5}.items()}


def changed(*pairs, base=SHOP):
    """Takes (function, its new cost or None) or (stack, cost)."""
    costs = base | {("main", "serve", key) if isinstance(key, str) else key: cost
                    for key, cost in pairs}
    return {stack: cost for stack, cost in costs.items() if cost}


@pytest.fixture
def sampled(tmp_path):
    """Makes up a recording of a busy program, whose every sample falls by chance."""
    seeds = itertools.count()

    def sampled(costs=SHOP, samples=40_000, seconds=40, period=1_000_000, saved=None,
                **options):
        seed = next(seeds)
        chance = random.Random(seed)
        recording = Recording(period)
        stacks = list(costs)
        for step in range(200):
            drawn = chance.choices(range(len(stacks)), list(costs.values()), k=samples // 200)
            for index, stack in enumerate(stacks):
                recording.add(stack, drawn.count(index), seconds=seconds * step / 200, **options)
        return recording.save(tmp_path / f"{seed}.stackout", seconds=seconds, **saved or {})

    return sampled


@pytest.fixture
def diff(stackout):
    return lambda *arguments: json.loads(stackout("diff", *arguments, "--format", "json").stdout)


def findings(result):
    return [(row["function"], row["verdict"]) for row in result["rows"]]
