"""stackout and perf behind one interface, so that both are measured in the same way."""

import abc
import contextlib
import json
import re
import signal
import subprocess
from pathlib import Path
from typing import Any, Iterator

Process = subprocess.Popen[bytes]
# glibc's functions at the root of a process, a thread and a coroutine.
ROOTS = re.compile(r"__libc_start_(call_)?main|start_thread|clone3?$|__start_context", re.M)


def output(*command: object) -> str:
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True, errors="replace")
    if result.returncode != 0:
        raise RuntimeError(f"{' '.join(words)} failed: {result.stderr}")
    return result.stdout


class Profiler(abc.ABC):
    def __init__(self, program: str, path: Path) -> None:
        self.program = program
        self.path = path

    @contextlib.contextmanager
    def attached(self, pid: int, rate: int = 999, waits: bool = False) -> Iterator[Process]:
        """Samples from the start of the block. At its end the process has exited."""
        self.path.unlink(missing_ok=True)
        arguments = ["record", "-p", self.target(pid), "-F", str(rate), "-o", str(self.path)]
        pipe = subprocess.PIPE
        command = [self.program, *arguments, *self.options()]
        command += self.wait_options() if waits else []
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe) as process:
            try:
                if not self.started(process):
                    raise RuntimeError(f"{command} did not start: {process.communicate()[1]!r}")
                yield process
            finally:
                process.send_signal(signal.SIGINT)
                process.wait()  # before its input closes, which would make perf give up
                errors = process.communicate()[1]
        if process.returncode not in (0, -signal.SIGINT):
            raise RuntimeError(f"{command} failed: {errors!r}")

    def target(self, pid: int) -> str:
        """What follows -p, for the process and its children."""
        return str(pid)

    @abc.abstractmethod
    def options(self) -> list[str]:
        """What `record` needs besides the target, the rate and the file."""

    @abc.abstractmethod
    def wait_options(self) -> list[str]:
        """What makes it record the stacks of waits too."""

    @abc.abstractmethod
    def started(self, process: Process) -> bool:
        """Waits until it samples."""

    @abc.abstractmethod
    def fold(self) -> None:
        """Turns the recording into text with a named stack for each sample, and discards it."""

    @abc.abstractmethod
    def thread_names(self) -> list[str]:
        """The names that the sampled threads had."""

    @abc.abstractmethod
    def counts(self) -> tuple[int, int]:
        """The samples that were kept, and those that were lost."""

    @abc.abstractmethod
    def quality(self) -> tuple[float, float]:
        """The share of whole stacks, and that of named frames."""


class Stackout(Profiler):
    flags = ["--engine", "bpf"]

    def options(self) -> list[str]:
        return self.flags

    def wait_options(self) -> list[str]:
        return ["--analysis", "waits"]

    def started(self, process: Process) -> bool:
        assert process.stderr
        return any(line.startswith(b"stackout: recording ") for line in process.stderr)

    def fold(self) -> None:
        output(self.program, "export", self.path, "--format", "folded")

    def thread_names(self) -> list[str]:
        folded = output(self.program, "export", self.path, "--format", "folded")
        return re.findall(r"^[^; ]+", folded, re.M)

    def summary(self) -> Any:
        return json.loads(output(self.program, "report", self.path, "--format", "json"))

    def counts(self) -> tuple[int, int]:
        summary = self.summary()
        return summary["samples"], summary["lost_samples"]

    def quality(self) -> tuple[float, float]:
        summary = self.summary()
        whole = summary["whole_stacks"] / summary["samples"]
        return whole, summary["named_frames"] / summary["frames"]


class Perf(Profiler):
    """Where an option is not perf's default, it saves perf work."""

    def target(self, pid: int) -> str:
        """It follows only the children that are forked later."""
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return ",".join([str(pid), *children])

    def options(self) -> list[str]:
        faster = ["--no-buildid", "--no-buildid-cache", "--no-bpf-event"]
        return ["-e", "cpu-clock", "--call-graph", "dwarf", "--control", "fd:0,1", *faster]

    def wait_options(self) -> list[str]:
        return ["-e", "context-switches/period=1/"]

    def started(self, process: Process) -> bool:
        assert process.stdin and process.stdout
        process.stdin.write(b"ping\n")
        process.stdin.flush()
        return process.stdout.readline() == b"ack\n"

    def fold(self) -> None:
        """This stops short of folded stacks, which would take one more script."""
        output(self.program, "script", "-i", self.path, "--no-inline", "-F", "comm,ip,sym")

    def thread_names(self) -> list[str]:
        return output(self.program, "script", "-i", self.path, "-F", "comm").split()

    def counts(self) -> tuple[int, int]:
        lines = output(self.program, "script", "-i", self.path, "-F", "tid", "--show-lost-events")
        lost = re.findall(r"PERF_RECORD_LOST lost (\d+)", lines)
        return len(re.findall(r"^ *\d+ *$", lines, re.M)), sum(map(int, lost))

    def quality(self) -> tuple[float, float]:
        """perf does not say whether a stack is whole, so one counts if it reaches a root."""
        fields = ["-F", "tid,ip,sym", "--no-inline", "--max-stack", 1024]
        samples = output(self.program, "script", "-i", self.path, *fields).strip().split("\n\n")
        stacks = [sample.splitlines()[1:] for sample in samples]
        whole = sum(bool(ROOTS.search("\n".join(stack[-3:]))) for stack in stacks)
        frames = [frame for stack in stacks for frame in stack]
        return whole / len(stacks), sum("[unknown]" not in frame for frame in frames) / len(frames)
