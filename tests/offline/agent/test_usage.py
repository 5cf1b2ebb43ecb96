"""What the agent refuses before it records anything."""

import os
import re
import shlex
import socket

import pytest


@pytest.mark.parametrize("flags, code, cause", [
    ("--system", 2, "with --dir"),
    ("--dir d", 2, "no target"),
    ("-p {pid} --dir d --interval 0.1", 2, "at least 1 s"),
    ("-p {pid} --dir d --keep 30", 2, "30 seconds or 30 days\n  write 30s or 30d"),
    ("-p {pid} --dir d --keep 3M", 2, "3 minutes or 3 months\n  write 3min or 3mo"),
    ("-p {pid} --dir d --max-size 50000", 2, "50000 bytes or 50000 megabytes"),
    ("-p {pid} --dir d --trigger-cpu 5 --trigger-rest 15", 2, "15 seconds or 15 minutes"),
    ("--dir d --keep '7 days' --interval 1m30s -F 99Hz --max-size '2 GB' --trigger-cpu '80 %'", 2,
     "no target"),
    ("-p {pid} --dir d --tenant a", 2, "goes with --push"),
    ("-p {pid} --dir d --trigger-after 3", 2, "goes with --trigger-cpu"),
    ("-p {pid} --dir d --trigger-cpu nan", 2, "percentage of one CPU"),
    ("-p {pid} --dir d --push {host}", 2, "such as http://"),
    ("-p {pid} --dir d --push http://a:b@{host}", 2, "--password-file"),
    ("-p {pid} --dir d --push http://{host} --label a=b,c=d", 2, "no comma"),
    ("-p {pid} --dir d --push http://{host} --name 'a{{b=c}}'", 2, "--name takes"),
    ("-p {pid} --dir d --push http://{host} --tenant 'a\r\nB: c'", 2, "--tenant takes"),
    ("-p {pid} --dir d --push http://{host} --user me", 2, "both --user and"),
    ("-p {pid} --dir d --push http://{host} --token-file absent", 1, "cannot read absent"),
    ("-p {pid} --dir d --push http://{host} --token-file notes", 1, "on one line"),
    ("--service a --dir d --install", 2, "systemctl enable"),
    ("-p {pid} --dir notes", 1, "cannot keep recordings in .*/notes"),
    ("-p 2147483647 --dir d", 1, "no such process"),
])
def test_a_refusal(stackout, tmp_path, cleanup, flags, code, cause):
    (notes := tmp_path / "notes").write_text("two\nlines\n")
    cleanup.enter_context(server := socket.socket()).bind(("127.0.0.1", 0))
    flags = flags.format(pid=os.getpid(), host=f"127.0.0.1:{server.getsockname()[1]}")
    result = stackout("agent", *shlex.split(flags), check=False, cwd=tmp_path)
    assert result.returncode == code and re.search(cause, result.stderr), result.stderr
    assert list(tmp_path.iterdir()) == [notes]
