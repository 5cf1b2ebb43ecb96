"""Runs VTune's command lines, with either build, in a folder of the test's own."""

import csv
import io
import json
import re
import shlex

from .processes import Process


def table(text, delimiter=","):
    return list(csv.DictReader(io.StringIO(text), delimiter=delimiter))


class Shell:
    """Calling it runs stackout with a line of arguments, split as sh would."""

    def __init__(self, folder, stack, program, phases=None, prefix=(), env=None):
        self.folder, self.stack, self.program, self.phases = folder, stack, program, phases
        self.prefix, self.env = prefix, env

    def start(self, *command, **options):
        options["env"] = (self.env or {}) | options.get("env", {})
        process = Process(*self.prefix, *command, cwd=self.folder, **options)
        self.stack.callback(process.close)
        return process

    def __call__(self, line, check=True, program=None, **options):
        __tracebackhide__ = True
        return self.start(program or self.program, *shlex.split(line), **options).wait(check)

    def fails(self, line, code=1, **options):
        """Gives the error of a line that must fail, and print nothing else."""
        result = self(line, check=False, **options)
        assert (result.returncode, result.stdout) == (code, ""), result.stderr
        return result.stderr

    def collect(self, line, **options):
        return self.start(self.program, *shlex.split(line), **options).expect("Collection started")

    def workload(self):
        """Its `own_pid` is the one that this shell's stackout knows it by."""
        process = self.start(self.phases).expect("ready ")
        process.own_pid = re.search(r"ready (\d+)", process.outputs()[0])[1]
        return process

    def functions(self, line=""):
        rows = table(self(f"-report hotspots -format csv {line}").stdout)
        return {row["Function"]: float(row["CPU Time"]) for row in rows}

    def ours(self, line):
        return json.loads(self(f"report {line} --format json").stdout)
