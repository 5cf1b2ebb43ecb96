/* What the rest of the program knows about .NET and the .NET Framework. */
#include "format/clr/aot_methods.h"
#include "format/clr/clr_event.h"
#include "runtime/dotnet/clr_session.h"
#include "runtime/dotnet/detection.h"
#include "runtime/dotnet/dotnet.h"

#define THREADING "System.Threading."
#define TASKS THREADING "Tasks."
#define AWAITERS "System.Runtime.CompilerServices.*Awaiter"
#define BLOCKING_COLLECTION "System.Collections.Concurrent.BlockingCollection`1"
#define DIGITS "0123456789"
#define NATIVE_LIBRARIES \
    "libcoreclr.so libclrjit.so libhostfxr.so libhostpolicy.so libSystem.*.so " \
    "coreclr.dll clrjit.dll hostfxr.dll hostpolicy.dll"

/* clang-format off */
static const struct wait_rule wait_rules[] = {
    /* The thread pool, and the threads that the libraries start for their own events. */
    {THREADING "LowLevelLifoSemaphore.Wait* " THREADING "TimerQueue.TimerThread* "
     THREADING "PortableThreadPool+GateThread.* " THREADING "PortableThreadPool+WaitThread.* "
     "ThreadpoolMgr::*Wait* CLRLifoSemaphore::Wait System.Net.TimerThread.ThreadProc "
     "System.Diagnostics.Tracing.CounterGroup.PollForValues "
     "Microsoft.Extensions.Logging.Console.ConsoleLoggerProcessor.TryDequeue "
     BLOCKING_COLLECTION "*Take* " BLOCKING_COLLECTION "+<GetConsumingEnumerable>*",
     WAIT_CONDITION, RULE_POOL, NULL, NULL},
    {"Microsoft.AspNetCore.Server.Kestrel.*.Heartbeat.TimerLoop "
     "System.IO.FileSystemWatcher+*.TryReadEvent System.Console.Read*",
     WAIT_OTHER, RULE_POOL, NULL, NULL},
    /* The compiler writes <Main> to wait for an async Main. */
    {THREADING "Thread.Join* *.<Main> Microsoft.AspNetCore.Builder.WebApplication.Run "
     "Microsoft.*.Hosting.*HostExtensions.Run Microsoft.*.Hosting.*HostExtensions.WaitForShutdown",
     WAIT_CONDITION, RULE_JOINS, NULL, NULL},

    /* The call that the user wrote is often inlined, so each has those that it leads to. */
    {TASKS "*Task`1*.get_Result " TASKS "Task`1*.GetResultCore",
     WAIT_CONDITION, RULE_AWAITS, "Task.Result", NULL},
    {AWAITERS "*.GetResult " AWAITERS ".ValidateEnd " AWAITERS ".HandleNonSuccess*",
     WAIT_CONDITION, RULE_AWAITS, "GetAwaiter().GetResult()", NULL},
    {TASKS "Task.WaitAll*", WAIT_CONDITION, RULE_AWAITS, "Task.WaitAll", NULL},
    {TASKS "Task.WaitAny*", WAIT_CONDITION, RULE_AWAITS, "Task.WaitAny", NULL},
    {TASKS "Task.Wait " TASKS "Task.InternalWait* " TASKS "Task.SpinThenBlockingWait",
     WAIT_CONDITION, RULE_AWAITS, "Task.Wait", NULL},
    {THREADING "CountdownEvent.Wait", WAIT_CONDITION, RULE_AWAITS, "CountdownEvent.Wait", NULL},
    {THREADING "Barrier.*Wait", WAIT_CONDITION, RULE_AWAITS, "Barrier.SignalAndWait", NULL},
    {THREADING "SemaphoreSlim.Wait*", WAIT_CONDITION, RULE_AWAITS, "SemaphoreSlim.Wait", NULL},
    {THREADING "WaitHandle.WaitAll", WAIT_CONDITION, RULE_AWAITS, "WaitHandle.WaitAll", NULL},

    {THREADING "Thread.Sleep* ThreadNative*Sleep", WAIT_SLEEP, 0, NULL, NULL},
    {THREADING "Monitor.*Enter* AwareLock::Enter* JIT_Mon*Enter*",
     WAIT_LOCK, RULE_BY_SITE, "monitor", NULL},
    {THREADING "Lock.*Enter*", WAIT_LOCK, RULE_BY_SITE, "Lock", NULL},
    {THREADING "ReaderWriterLock*.*Enter* " THREADING "ReaderWriterLock.Acquire*",
     WAIT_LOCK, RULE_BY_SITE, "read-write lock", NULL},
    {THREADING "SpinLock.*Enter*", WAIT_LOCK, RULE_BY_SITE, "SpinLock", NULL},
    {THREADING "Monitor.*Wait*", WAIT_CONDITION, 0, "Monitor.Wait", NULL},
    {THREADING "WaitHandle.*WaitOne*", WAIT_CONDITION, 0, "WaitHandle.WaitOne", NULL},
    {THREADING "ManualResetEventSlim.Wait", WAIT_CONDITION, 0, "ManualResetEventSlim.Wait", NULL},
    {THREADING "WaitHandle.Wait* " THREADING "LowLevel*.Wait* System.GC.*",
     WAIT_CONDITION, 0, NULL, NULL},
    {"System.Net.Sockets.Socket.Accept", WAIT_NETWORK, RULE_LISTENS, NULL, NULL},
    {"System.Net.Sockets.Socket.Receive* System.Net.Sockets.Socket.Send* "
     "System.Net.Sockets.Socket.Connect", WAIT_NETWORK, 0, NULL, NULL},
    {"System.Diagnostics.Process.WaitForExit*", WAIT_CHILD, 0, NULL, NULL},
    {0},
};

/* From jithelpers.cpp, excep.cpp and exceptionhandling.cpp in dotnet/runtime's src/coreclr/vm.
 * System.Runtime.EH does the dispatch from .NET 9 on, and in NativeAOT. */
static const struct throw_rule throw_rules[] = {
    {"*Exception..ctor System.Number.GetException System.ThrowHelper.Get*Exception",
     THROW_RAISES, 0, NULL},
    {"System.ThrowHelper.Throw*Exception* System.*.Throw*Exception System.*Exception.Throw "
     "System.Runtime.ExceptionServices.ExceptionDispatchInfo.Throw "
     "System.Runtime.CompilerServices.TaskAwaiter.ThrowForNonSuccess "
     "System.Runtime.EH.* System.Exception.InternalPreserveStackTrace "
     "System.AppContext.OnFirstChanceException "
     "IL_Throw* IL_Rethrow* RhpThrowEx RhpRethrow RhpThrowHwEx RaiseTheExceptionInternalOnly "
     "RealCOMPlusThrow* DispatchManagedException* HandleHardwareException "
     "UnwindAndContinueRethrowHelperAfterCatch",
     THROW_RAISES, THROW_RUNS_HANDLERS, NULL},
    {"ProcessCLRException* UnwindManagedExceptionPass* COMPlusFrameHandler*",
     THROW_UNWINDS, THROW_RUNS_HANDLERS, NULL},
    {0},
};
/* clang-format on */

/* WKS and SVR are the namespaces of the two builds of the collector, in coreclr's gc/gc.cpp. */
static const struct gc_code gc_code = {
    .threads = ".NET?BGC .NET?Server?GC .NET?Background?GC",
    .workers = "*::gc_heap::gc_thread_function *::gc_heap::bgc_thread_function",
    .assists = "*::GCHeap::GarbageCollect*",
    .allocators = "*::GCHeap::Alloc* JIT_New* RhpGcAlloc",
    .stalls = "System.GC.Collect* System.GC._Collect *::GCHeap::GarbageCollect* "
              "*::gc_heap::*allocate_more_space *::gc_heap::wait_for_gc_done",
    .safepoints =
        "Thread::RareDisablePreemptiveGC Thread::WaitForGC *::GCHeap::WaitUntilGCComplete",
};

/* Closures, lambdas, state machines and local functions: see Roslyn's GeneratedNames.cs. */
static const struct numbering numberings[] = {
    {"DisplayClass", DIGITS "_", 0},
    {">b__", DIGITS "_", 0},
    {">d__", DIGITS, 0},
    {">g__", DIGITS "_", '|'},
    {0},
};

static const struct runtime_signature linux_signatures[] = {
    {"libcoreclr.so*", "dotnet", NULL},     {"memfd:doublemapper", "dotnet", NULL},
    {"*", "dotnet", DOTNET_RUNTIME_SYMBOL}, /* published as a single file */
    {"*", "dotnet-aot", AOT_SYMBOL},        {0},
};

static const struct runtime_signature windows_signatures[] = {
    {"coreclr.dll", "dotnet", NULL},
    {"*.exe", "dotnet", DOTNET_RUNTIME_SYMBOL}, /* published as a single file */
    {"*.exe", "dotnet-aot", AOT_SYMBOL},
    {0},
};

static const struct runtime_signature framework_signatures[] = {
    {"clr.dll", "dotnet-framework", NULL},
    {"mscorwks.dll", "dotnet-framework", NULL},
    {0},
};

const struct runtime_type dotnet_type = {
    .title = ".NET",
    .module = CLR_MODULE_INITIALIZER,

    .libraries = dotnet_libraries,
    .is_linked_in = dotnet_is_single_file,
    .host_symbol = DOTNET_RUNTIME_SYMBOL,
    .linux_signatures = linux_signatures,
    .windows_signatures = windows_signatures,

    .attach = dotnet_attach,
    .attaches_early = true,
    .create_session = clr_session_create,
    .system_walk_limit = clr_system_walk_limit,

    .system_libraries = NATIVE_LIBRARIES,
    .system_packages = DOTNET_SYSTEM_PACKAGES,
    .packages_ignore_case = true,
    .microsoft_images =
        NATIVE_LIBRARIES " *\\dotnet\\shared\\microsoft.* *\\dotnet.exe *\\aspnetcorev2*.dll",

    .wait_rules = wait_rules,
    .request_handlers = "Microsoft.AspNetCore.*+<ProcessRequest*>d__*.MoveNext "
                        "Microsoft.AspNetCore.*Middleware*.Invoke* "
                        "Microsoft.AspNetCore.*Middleware*.MoveNext *Controller+<*>d__*.MoveNext "
                        "Microsoft.AspNetCore.Mvc.*.ActionMethodExecutor+*.Execute "
                        "System.Web.HttpApplication.ExecuteStep* "
                        "System.ServiceModel.Dispatcher.*MethodInvoker.Invoke*",
    .pool_workers = "System.Threading.PortableThreadPool+WorkerThread.WorkerThreadStart "
                    "System.Threading.ThreadPoolWorkQueue.Dispatch",
    .glue_functions = "IL_STUB_* ILStubClass.*",
    .internal_threads = ".NET?BGC .NET?Server?GC .NET?Tiered* .NET?TP?Gate .NET?ThreadPool?Gate "
                        ".NET?Debug* .NET?SynchManag* .NET?EventPipe .NET?SigHandler",
    .has_monitors = true,
    .gc_code = &gc_code,

    .throw_rules = throw_rules,

    .numberings = numberings,
    .firefox_colour = "purple",
};

/* Its frames have the same number, so the rules above cover it too. */
const struct runtime_type dotnet_framework_type = {
    .title = ".NET Framework",
    .module = CLR_MODULE_INITIALIZER,

    .libraries = dotnet_framework_libraries,
    .windows_signatures = framework_signatures,

    .attach = dotnet_framework_attach,
    .attaches_early = true,
    .attaching_has_cost = true,
    .create_session = clr_session_create,

    .has_monitors = true,
};
