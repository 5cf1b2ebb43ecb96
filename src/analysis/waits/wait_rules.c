#include "analysis/waits/wait_rules.h"

#include <string.h>

#include "base/glob.h"

#define WINDOWS "ntdll.dll kernel32.dll kernelbase.dll user32.dll win32u.dll"
#define SOCKETS "ws2_32.dll mswsock.dll wsock32.dll"
#define LOCKS "java.util.concurrent.locks."
#define THREADING "System.Threading."

enum {
    MAX_PATTERN = 128,
};

const struct wait_rule wait_rule_of_monitors = {"", WAIT_LOCK, RULE_BY_SITE, "monitor", NULL};

/* A function takes the first rule that names it. */
/* clang-format off */
static const struct wait_rule rules[] = {
    /* POSIX. With its debug file, glibc's names start with __GI_ or with underscores. */
    {"*pthread_mutex_cond_lock*", WAIT_LOCK, RULE_INNER | RULE_PRIMITIVE, "mutex", NULL},
    {"*pthread_rwlock_*rdlock *pthread_rwlock_*wrlock", WAIT_LOCK, 0, "read-write lock", "*musl*"},
    {"*pthread_rwlock_*rdlock* *pthread_rwlock_*wrlock*",
     WAIT_LOCK, RULE_READ_WRITE, "read-write lock", NULL},
    {"*pthread_mutex_lock* *pthread_mutex_timedlock* *pthread_mutex_clocklock* mtx_lock "
     "mtx_timedlock", WAIT_LOCK, 0, "mutex", NULL},
    {"*pthread_cond_*wait*", WAIT_CONDITION, RULE_PRIMITIVE, NULL, "*musl*"},
    {"*pthread_cond_*wait*", WAIT_CONDITION, RULE_PRIMITIVE | RULE_KEEPS_LOCK, NULL, NULL},
    {"*pthread_join *pthread_*join_np *pthread_clockjoin_ex thrd_join std::thread::join",
     WAIT_CONDITION, RULE_JOINS, NULL, NULL},
    {"*pthread_barrier_wait std::*future*::*wait* std::*future*::get std::__atomic_futex_unsigned* "
     "std::latch::*wait std::barrier*::*wait", WAIT_CONDITION, RULE_AWAITS, NULL, NULL},
    {"std::__atomic_wait* std::*semaphore*::*acquire*", WAIT_CONDITION, 0, NULL, NULL},
    {"sem_wait sem_timedwait sem_clockwait *_new_sem_wait*",
     WAIT_CONDITION, RULE_PRIMITIVE, NULL, NULL},
    {"*clock_nanosleep *clock_nanosleep_time64", WAIT_SLEEP, RULE_PRIMITIVE, NULL, NULL},
    {"getaddrinfo getnameinfo gethostbyname*", WAIT_NETWORK, 0, NULL, NULL},
    {"std::*::Mutex*::lock* std::*::RwLock*::read* std::*::RwLock*::write*",
     WAIT_LOCK, 0, "lock", NULL},
    {"parking_lot::raw_*::lock_* absl::*Mutex::Lock* absl::*Mutex::ReaderLock",
     WAIT_LOCK, RULE_BY_SITE, "lock", NULL},
    {"take_gil", WAIT_LOCK, RULE_BY_SITE, "interpreter lock", NULL},
    {"rwsem_down_*_slowpath __mutex_lock*",
     WAIT_LOCK, RULE_INNER | RULE_BY_SITE, "kernel lock", "[kernel]"},

    /* Servers and their libraries */
    {"LWLockAcquire LWLockAcquireOrWait LWLockWaitForVar",
     WAIT_LOCK, RULE_STICKS | RULE_BY_SITE, "LWLock", NULL},
    {"ProcSleep LockAcquire LockAcquireExtended",
     WAIT_LOCK, RULE_STICKS | RULE_BY_SITE, "heavyweight lock", NULL},
    {"ConditionVariableSleep ConditionVariableTimedSleep", WAIT_CONDITION, RULE_STICKS, NULL, NULL},
    {"pg_sleep", WAIT_SLEEP, RULE_STICKS, NULL, NULL},
    {"SyncRepWaitForLSN PQgetResult PQexec* curl_easy_perform",
     WAIT_NETWORK, RULE_STICKS, NULL, NULL},
    {"background_thread_entry background_thread_sleep gomp_barrier_wait_end "
     "tbb::*::private_worker::run rayon_core::sleep::* tokio::runtime::*::park* "
     "node::*::TaskQueue*::BlockingPop g_async_queue_pop* ap_queue_pop* "
     "runtime.stopm runtime.sysmon runtime.templateThread",
     WAIT_OTHER, RULE_POOL | RULE_STICKS, NULL, NULL},

    /* Java */
    {"java.util.concurrent.ThreadPoolExecutor.getTask java.util.concurrent.ForkJoinPool.awaitWork "
     "org.apache.tomcat.util.threads.ThreadPoolExecutor.getTask "
     "org.eclipse.jetty.*.idleJobPoll org.eclipse.jetty.*ReservedThread.*ait* "
     "io.netty.*EventExecutor.takeTask", WAIT_OTHER, RULE_POOL | RULE_STICKS, NULL, NULL},
    {"java.lang.ref.ReferenceQueue.remove* java.lang.ref.Reference.waitForReferencePendingList",
     WAIT_CONDITION, RULE_POOL, NULL, NULL},
    {"java.lang.Thread.join", WAIT_CONDITION, RULE_JOINS, NULL, NULL},
    {"java.lang.Thread.sleep* JVM_Sleep*", WAIT_SLEEP, 0, NULL, NULL},
    {LOCKS "ReentrantLock.lock* " LOCKS "ReentrantLock.tryLock",
     WAIT_LOCK, RULE_BY_SITE, "ReentrantLock", NULL},
    {LOCKS "ReentrantReadWriteLock$*Lock.lock* " LOCKS "ReentrantReadWriteLock$*Lock.tryLock",
     WAIT_LOCK, RULE_BY_SITE, "ReentrantReadWriteLock", NULL},
    {LOCKS "StampedLock.*Lock*", WAIT_LOCK, RULE_BY_SITE, "StampedLock", NULL},
    {"java.lang.Object.wait* JVM_MonitorWait " LOCKS "*$ConditionObject.await* "
     LOCKS "LockSupport.park* *.misc.Unsafe.park", WAIT_CONDITION, 0, NULL, NULL},
    {"ObjectMonitor::enter* ObjectMonitor::EnterI ObjectSynchronizer::enter* "
     "*Runtime*::monitorenter* SharedRuntime::complete_monitor_locking_C",
     WAIT_LOCK, RULE_BY_SITE, "monitor", NULL},
    {"Safepoint*::block* SafepointMechanism::process*", WAIT_CONDITION, RULE_INNER, NULL, NULL},
    {"java.net.ServerSocket.accept sun.nio.ch.ServerSocketChannelImpl.accept",
     WAIT_NETWORK, RULE_LISTENS, NULL, NULL},
    {"java.net.Socket.connect java.net.Socket*Stream.read* java.net.Socket*Stream.write "
     "sun.nio.ch.NioSocketImpl.read sun.nio.ch.NioSocketImpl.write "
     "sun.nio.ch.SocketChannelImpl.blocking*", WAIT_NETWORK, 0, NULL, NULL},
    {"sun.nio.ch.SelectorImpl.*elect*", WAIT_POLL, 0, NULL, NULL},
    {"java.lang.*Process*.waitFor*", WAIT_CHILD, 0, NULL, NULL},

    /* .NET */
    {THREADING "LowLevelLifoSemaphore.Wait* " THREADING "TimerQueue.TimerThread* "
     "ThreadpoolMgr::*Wait* CLRLifoSemaphore::Wait",
     WAIT_CONDITION, RULE_POOL, NULL, NULL},
    {THREADING "Thread.Join*", WAIT_CONDITION, RULE_JOINS, NULL, NULL},
    {THREADING "Thread.Sleep* ThreadNative*Sleep", WAIT_SLEEP, 0, NULL, NULL},
    {THREADING "Monitor.*Enter* AwareLock::Enter* JIT_Mon*Enter*",
     WAIT_LOCK, RULE_BY_SITE, "monitor", NULL},
    {THREADING "Lock.*Enter*", WAIT_LOCK, RULE_BY_SITE, "Lock", NULL},
    {THREADING "ReaderWriterLock*.*Enter* " THREADING "ReaderWriterLock.Acquire*",
     WAIT_LOCK, RULE_BY_SITE, "read-write lock", NULL},
    {THREADING "SpinLock.*Enter*", WAIT_LOCK, RULE_BY_SITE, "SpinLock", NULL},
    {THREADING "Monitor.*Wait* " THREADING "WaitHandle.Wait* " THREADING "*Slim.Wait* "
     THREADING "LowLevel*.Wait* " THREADING "Tasks.Task.*Wait* System.GC.*",
     WAIT_CONDITION, 0, NULL, NULL},
    {"System.Net.Sockets.Socket.Accept", WAIT_NETWORK, RULE_LISTENS, NULL, NULL},
    {"System.Net.Sockets.Socket.Receive* System.Net.Sockets.Socket.Send* "
     "System.Net.Sockets.Socket.Connect", WAIT_NETWORK, 0, NULL, NULL},
    {"System.Diagnostics.Process.WaitForExit*", WAIT_CHILD, 0, NULL, NULL},

    /* Windows */
    {"*EnterCriticalSection* RtlpWaitForCriticalSection RtlpWaitOnCriticalSection",
     WAIT_LOCK, 0, "critical section", WINDOWS},
    {"*AcquireSRWLock*", WAIT_LOCK, 0, "SRW lock", WINDOWS},
    {"InitOnce* RtlRunOnce*", WAIT_LOCK, 0, "one-time initialiser", WINDOWS},
    {"RtlAcquireResource* LockFile* ??LockFile", WAIT_LOCK, 0, "lock", WINDOWS},
    {"*SleepConditionVariable* *WaitForSingleObject* *WaitOnAddress SignalObjectAndWait "
     "??WaitForKeyedEvent ??WaitForAlertByThreadId",
     WAIT_CONDITION, RULE_PRIMITIVE | RULE_KEEPS_LOCK, NULL, WINDOWS},
    {"Sleep SleepEx *DelayExecution", WAIT_SLEEP, 0, NULL, WINDOWS},
    {"??RemoveIoCompletion* GetQueuedCompletionStatus* ??WaitForWorkViaWorkerFactory "
     "*GetMessage *GetMessage? *WaitMessage ??ReplyWaitReceivePort*", WAIT_POLL, 0, NULL, WINDOWS},
    {"*WaitForMultipleObjects*", WAIT_POLL, RULE_PRIMITIVE, NULL, WINDOWS},
    {"StartServiceCtrlDispatcher*", WAIT_POLL, RULE_STICKS, NULL, "advapi32.dll sechost.dll"},
    {"FlushFileBuffers FlushViewOfFile ??FlushBuffersFile* ??FlushVirtualMemory",
     WAIT_DISK, 0, NULL, WINDOWS},
    {"ConnectNamedPipe", WAIT_PIPE, RULE_LISTENS, NULL, WINDOWS},
    {"TransactNamedPipe CallNamedPipe? WaitNamedPipe?", WAIT_PIPE, 0, NULL, WINDOWS},
    /* These serve files, pipes and devices alike, so only a driver's frames can tell. */
    {"ReadFile WriteFile ??ReadFile ??WriteFile DeviceIoControl GetOverlappedResult*",
     WAIT_OTHER, 0, NULL, WINDOWS},
    {"*", WAIT_DISK, RULE_INNER | RULE_KEEPS_LOCK, NULL, "ntfs.sys refs.sys fastfat.sys"},
    {"*", WAIT_PIPE, RULE_INNER | RULE_KEEPS_LOCK, NULL, "npfs.sys"},
    {"accept WSAAccept", WAIT_NETWORK, RULE_LISTENS, NULL, SOCKETS},
    {"select WSAPoll WSAWaitForMultipleEvents", WAIT_POLL, 0, NULL, SOCKETS},
    {"*", WAIT_NETWORK, 0, NULL, SOCKETS " winhttp.dll wininet.dll dnsapi.dll"},
};
/* clang-format on */

static bool is_among(const char *patterns, const char *text, bool any_case)
{
    char pattern[MAX_PATTERN];
    while (*patterns) {
        size_t length = strcspn(patterns, " ");
        size_t kept = MIN(length, sizeof(pattern) - 1);
        memcpy(pattern, patterns, kept);
        pattern[kept] = '\0';
        if (glob_matches(pattern, text, any_case))
            return true;
        patterns += length + (patterns[length] == ' ');
    }
    return false;
}

const struct wait_rule *wait_rule_for(const struct function *function)
{
    const char *module = function->module->name;
    for (const struct wait_rule *rule = rules; module && rule < rules + COUNT_OF(rules); rule++) {
        if ((!rule->modules || is_among(rule->modules, module, true)) &&
            is_among(rule->functions, function->name, false))
            return rule;
    }
    return NULL;
}

bool wait_rule_is_plumbing(const struct function *function)
{
    if (is_among("libjemalloc.so* libtcmalloc*.so* libmimalloc.so*", function->module->name, false))
        return true;
    return is_among("std::* __gthread_* __glibcxx_* __gnu_cxx::* core::* alloc::* <std::* "
                    "parking_lot* lock_api::* absl::* *pthread_* __lll_* *futex_wait* *futex_wake* "
                    "__futex_* syscall start_thread clone clone3 _start __libc_start_* "
                    "*CRTStartup LWLockRelease LWLockWakeup ProcLockWakeup PGSemaphore* "
                    "IL_STUB_* ILStubClass.* uv_cond_*wait uv_sem_wait uv__sem_wait uv_mutex_*lock",
                    function->name, false);
}

bool wait_rule_is_wrapper(const struct function *function)
{
    return is_among("*{lambda*::operator() *::$_*::operator() *{{closure}} *{closure#*}",
                    function->name, false);
}

bool wait_rule_is_housekeeper(const char *thread_name)
{
    return is_among("jemalloc_bg_thd VM?Thread VM?Periodic* GC?Thread* G1?* C??CompilerThre* "
                    "Sweeper?thread Service?Thread Monitor?Deflati* Signal?Dispatch* "
                    "Notification?Th* .NET?BGC .NET?Server?GC .NET?Tiered* .NET?TP?Gate "
                    ".NET?Debug* .NET?SynchManag*",
                    thread_name, false);
}

bool wait_rule_takes_work(const struct function *function)
{
    if (is_among("*conn* *acquire* *borrow*", function->name, true))
        return false;
    return is_among("pop pop_* *_pop *_pop_* *::pop* *.pop take take_* *_take *_take_* "
                    "*::take *.take *dequeue* *Queue.poll "
                    "*get*task* *get*job* *get*work *next*task* *next*job* *next*work* "
                    "*wait*task* *wait*job* *wait*work *idle* *worker *worker*loop* "
                    "*worker*main *worker*thread* *worker*run",
                    function->name, true);
}
