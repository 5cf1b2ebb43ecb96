"""Makes code, runs it once and frees it, so that the next takes the same addresses.

Job N is in the file <job N>, at line N % 5 + 1, and calls step N % 3. Odd ones are all named `job`,
and the others have their number. One in 50 is kept for a while.
"""

import collections
import itertools


def step0():
    for _ in range(3000):
        pass


def step1():
    for _ in range(3000):
        pass


def step2():
    for _ in range(3000):
        pass


kept = collections.deque(maxlen=200)
print("ready", flush=True)
for number in itertools.count(10 ** 6):
    name = "job" if number % 2 else f"job{number}"
    scope = {"step": (step0, step1, step2)[number % 3]}
    exec(compile("\n" * (number % 5) + f"def {name}(): step()", f"<job {number}>", "exec"), scope)
    if number % 50 == 0:
        kept.append(scope[name])
    scope.pop(name)()
