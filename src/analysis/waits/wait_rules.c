#include "analysis/waits/wait_rules.h"

#include <string.h>

#include "base/glob.h"
#include "runtime/runtime_type.h"

#define WINDOWS "ntdll.dll kernel32.dll kernelbase.dll user32.dll win32u.dll"
#define SOCKETS "ws2_32.dll mswsock.dll wsock32.dll"

const struct wait_rule wait_rule_of_monitors = {"", WAIT_LOCK, RULE_BY_SITE, "monitor", NULL};

/* These come first, then those of the runtimes, and those of Windows last. */
/* clang-format off */
static const struct wait_rule library_rules[] = {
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
     "g_async_queue_pop* ap_queue_pop*",
     WAIT_OTHER, RULE_POOL | RULE_STICKS, NULL, NULL},
    {0},
};

static const struct wait_rule windows_rules[] = {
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
    {0},
};
/* clang-format on */

static const struct wait_rule *find_rule(const struct wait_rule *rules,
                                         const struct function *function)
{
    for (const struct wait_rule *rule = rules; rule && rule->functions; rule++) {
        if ((!rule->modules || glob_matches_any(rule->modules, function->module->name, true)) &&
            glob_matches_any(rule->functions, function->name, false))
            return rule;
    }
    return NULL;
}

const struct wait_rule *wait_rule_for(const struct function *function)
{
    if (!function->module->name)
        return NULL;
    const struct wait_rule *rule = find_rule(library_rules, function);
    runtime_each (type)
        rule = rule ?: find_rule(type->wait_rules, function);
    return rule ?: find_rule(windows_rules, function);
}

bool wait_rule_is_library_code(const struct function *function)
{
    if (glob_matches_any("libjemalloc.so* libtcmalloc*.so* libmimalloc.so*", function->module->name,
                         false))
        return true;
    runtime_each (type) {
        if (glob_matches_any(type->glue_functions, function->name, false))
            return true;
    }
    return glob_matches_any(
        "std::* __gthread_* __glibcxx_* __gnu_cxx::* core::* alloc::* <std::* "
        "parking_lot* lock_api::* absl::* *pthread_* __lll_* *futex_wait* *futex_wake* "
        "__futex_* syscall start_thread clone clone3 _start __libc_start_* "
        "*CRTStartup LWLockRelease LWLockWakeup ProcLockWakeup PGSemaphore* "
        "uv_cond_*wait uv_sem_wait uv__sem_wait uv_mutex_*lock",
        function->name, false);
}

bool wait_rule_is_wrapper(const struct function *function)
{
    return glob_matches_any("*{lambda*::operator() *::$_*::operator() *{{closure}} *{closure#*}",
                            function->name, false);
}

bool wait_rule_is_stack_root(const struct function *function)
{
    if (function->module->kind == MODULE_KERNEL)
        return glob_matches_any("ret_from_fork* kthread", function->name, false);
    const struct runtime_type *type = runtime_type_by_number(function->module->runtime);
    return type && glob_matches_any(type->stack_roots, function->name, false);
}

bool wait_rule_is_internal_thread(const char *thread_name)
{
    runtime_each (type) {
        if (glob_matches_any(type->internal_threads, thread_name, false))
            return true;
    }
    return strcmp(thread_name, "jemalloc_bg_thd") == 0;
}

bool wait_rule_takes_work(const struct function *function)
{
    if (glob_matches_any("*conn* *acquire* *borrow*", function->name, true))
        return false;
    return glob_matches_any(
        "pop pop_* *_pop *_pop_* *::pop* *.pop *#pop take take_* *_take *_take_* "
        "*::take *.take *dequeue* *Queue.poll "
        "*get*task* *get*job* *get*work *next*task* *next*job* *next*work* "
        "*wait*task* *wait*job* *wait*work *idle* *worker *worker*loop* "
        "*worker*main *worker*thread* *worker*run",
        function->name, true);
}
