"""The stacks of the workloads that several test files use."""

from support.stacks import MAIN, down

SERVICE = down(MAIN, "serve", "(?:parse|compute|reply)")

CHAIN_FRAMES = "plain dynamic clobbering realigned_and_dynamic variadic realigned spin".split()
CHAIN = down(MAIN, *CHAIN_FRAMES)
