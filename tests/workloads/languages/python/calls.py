"""Does little but enter and leave frames, so that samples find them half built. Each function has
one caller, whose name is its own without the last letter."""


def abc():
    return 1


def ab():
    return abc()


def acd(value):
    return value


def ac():
    return max(map(acd, (1, 2)))


def ade():
    yield 1
    yield 2


def ad():
    for _ in ade():
        pass
    return sum(ade())


def aefg():
    raise KeyError


def aef(self):
    try:
        aefg()
    except KeyError:
        pass


Made = type("Made", (), {"__init__": aef})


def ae():
    return Made()


def a():
    while True:
        ab()
        ac()
        ad()
        ae()


print("ready", flush=True)
a()
