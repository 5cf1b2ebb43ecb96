"""Which of .NET's waits are idle. The stacks are those of ASP.NET Core 8 on Linux."""

import json

import pytest

from support.synthetic import made_up
from support.synthetic.made_up import Module, Recording, frame, unnamed

TASK = "System.Threading.Tasks.Task"
AWAITER = "System.Runtime.CompilerServices.TaskAwaiter.HandleNonSuccessAndDebuggerNotification"
EVENT = ["System.Threading.ManualResetEventSlim.Wait", "System.Threading.Monitor.Wait"]
TASK_WAIT = [f"{TASK}.InternalWaitCore", f"{TASK}.SpinThenBlockingWait", *EVENT]
SEMAPHORE = ["System.Threading.SemaphoreSlim.Wait", "System.Threading.Monitor.Wait"]
RUN = "Microsoft.Extensions.Hosting.HostingAbstractionsHostExtensions.Run"
COLLECTION = "System.Collections.Concurrent.BlockingCollection`1"


def method(name):
    is_library = name.startswith(("System.", "Microsoft."))
    module = Module("System.dll" if is_library else "Shop.dll", made_up.JIT, runtime=made_up.DOTNET)
    return frame(name, module)._replace(kind=made_up.COMPILED)


@pytest.mark.parametrize("names, idle", [
    (["Shop.Main", RUN, AWAITER, *TASK_WAIT], "child"),
    (["Shop.<Main>", AWAITER, *TASK_WAIT], "child"),
    (["Shop.Drain", f"{COLLECTION}+<GetConsumingEnumerable>d__68[System.Int32].MoveNext",
      *SEMAPHORE], "pool"),
    (["Shop.Main", "System.Console.ReadLine"], "pool"),
    (["Shop.Main", RUN, "Shop.StartAsync", AWAITER, *TASK_WAIT], None),
    (["Shop.<Main>", "Shop+<Main>d__0.MoveNext", AWAITER, *TASK_WAIT], None),
    (["System.Net.TimerThread.ThreadProc", "Shop.OnTimeout", *EVENT], None),
    (["Shop.Fill", f"{COLLECTION}[System.Int32].TryAddWithNoTimeValidation", *SEMAPHORE], None),
    # The names of these callers read like those of a pool's workers.
    (["Shop.NextTask", f"{TASK}`1[System.__Canon].GetResultCore", *TASK_WAIT], None),
    (["Shop.NextTask", AWAITER, *TASK_WAIT], None),
    (["Shop.NextTask", f"{TASK}.WaitAllCore", *EVENT], None),
    (["Shop.NextTask", "System.Threading.CountdownEvent.Wait", *EVENT], None),
    (["Shop.NextTask", *SEMAPHORE], None),
])
def test_only_a_wait_for_work_or_for_the_end_is_idle(stackout, tmp_path, names, idle):
    made = Recording()
    stack = [*map(method, names), unnamed(Module("/dotnet/libcoreclr.so"), 1)]
    made.wait(stack, "condition", 0, 0.1, made_up.Thread(1, 2, "shop", "shop"))
    path = made.save(tmp_path / "made.stackout", analysis="waits")
    report = stackout("report", path, "--view", "waits", "--format", "json")
    [row] = json.loads(report.stdout)["rows"]
    assert (row["kind"], row["idle_cause"]) == ("condition", idle)
