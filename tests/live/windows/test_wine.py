"""The Wine that the other tests run in."""

from pathlib import Path


def test_a_64_bit_program_starts_through_the_preloader(launch, build):
    """Without it, the kernel may put the heap at 0x7ffe0000, where Windows has a fixed page. About
    one start in 8,000 then fails, in whichever test it happens to be."""
    members = [Path(f"/proc/{pid}") for pid in launch(build("rates.c"), "idle").members()]
    (program,) = [member for member in members if (member / "comm").read_text() == "rates.exe\n"]
    assert "wine64-preloader" in (program / "exe").readlink().name, "run scripts/setup test"
