#include "analysis/waits/wait_rules.h"

#include <string.h>

#include "base/glob.h"
#include "runtime/runtime_type.h"

#define WINDOWS "ntdll.dll kernel32.dll kernelbase.dll user32.dll win32u.dll"
#define MYSQL "mariadbd mysqld"
#define ROW_LOCK "row lock"
#define LATCH "InnoDB latch"
#define SOCKETS "ws2_32.dll mswsock.dll wsock32.dll"

const struct wait_rule wait_rule_of_monitors = {"", WAIT_LOCK, RULE_BY_SITE, "monitor", NULL};

/* These come first, then those of the runtimes, and those of Windows last. */
/* clang-format off */
static const struct wait_rule library_rules[] = {
    /* POSIX. With its debug file, glibc's names start with __GI_ or with underscores. */
    {"*pthread_mutex_cond_lock*", WAIT_LOCK, RULE_INNER | RULE_PRIMITIVE, "mutex", NULL},
    {"*pthread_rwlock_*rdlock", WAIT_LOCK, 0, "read-write lock", "*musl*"},
    {"*pthread_rwlock_*wrlock", WAIT_LOCK, RULE_AWAITS_READERS, "read-write lock", "*musl*"},
    {"*pthread_rwlock_*rdlock*", WAIT_LOCK, RULE_READ_WRITE, "read-write lock", NULL},
    {"*pthread_rwlock_*wrlock*",
     WAIT_LOCK, RULE_READ_WRITE | RULE_AWAITS_READERS, "read-write lock", NULL},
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
    {"std::*::Mutex*::lock* std::*::RwLock*::read*", WAIT_LOCK, 0, "lock", NULL},
    {"std::*::RwLock*::write*", WAIT_LOCK, RULE_AWAITS_READERS, "lock", NULL},
    {"parking_lot::raw_*::lock_* absl::*Mutex::Lock* absl::*Mutex::ReaderLock",
     WAIT_LOCK, RULE_BY_SITE, "lock", NULL},

    /* PostgreSQL */
    {"LWLockAcquire LWLockAcquireOrWait LWLockWaitForVar",
     WAIT_LOCK, RULE_STICKS | RULE_BY_SITE, "LWLock", NULL},
    {"ProcSleep LockAcquire LockAcquireExtended",
     WAIT_LOCK, RULE_STICKS | RULE_BY_SITE | RULE_GRANTS, "heavyweight lock", NULL},
    {"ConditionVariableSleep ConditionVariableTimedSleep", WAIT_CONDITION, RULE_STICKS, NULL, NULL},
    {"pg_sleep", WAIT_SLEEP, RULE_STICKS, NULL, NULL},
    {"secure_write SyncRepWaitForLSN", WAIT_NETWORK, RULE_STICKS, NULL, "postgres"},
    {"pq_getbyte pq_getbytes secure_read", WAIT_NETWORK, RULE_LISTENS | RULE_STICKS, NULL, "postgres"},
    {"vacuum_delay_point CheckpointWriteDelay", WAIT_OTHER, RULE_POOL, NULL, "postgres"},

    /* MariaDB and MySQL. Debian's build names none of InnoDB's functions: see wait_rule_for_hidden. */
    {"lock_wait lock_wait_suspend_thread", WAIT_LOCK, RULE_STICKS | RULE_BY_SITE | RULE_GRANTS, ROW_LOCK, MYSQL},
    {"srw_mutex_impl*::*wait* ssux_lock_impl*::*wait* sync_array_wait_event",
     WAIT_LOCK, RULE_STICKS | RULE_BY_SITE, LATCH, MYSQL},
    {"MDL_wait::timed_wait", WAIT_LOCK, RULE_STICKS | RULE_BY_SITE, "metadata lock", MYSQL},
    {"thr_multi_lock", WAIT_LOCK, RULE_STICKS | RULE_BY_SITE, "table lock", MYSQL},
    {"Item_func_sleep::val_int", WAIT_SLEEP, RULE_STICKS, NULL, MYSQL},
    {"do_handle_one_connection Thread_cache::park handle_manager slave_deadlock_handler "
     "tpool::*::wait_for_tasks binlog_background_thread buf_flush_page_cleaner timer_handler "
     "my_service_thread_sleep Event_queue::cond_wait MYSQL_BIN_LOG::wait_for_update* "
     "thread_pool_generic::worker_main *::block_until_new_connection",
     WAIT_OTHER, RULE_POOL, NULL, MYSQL},

    /* Other servers, and libraries */
    {"IOThreadMain", WAIT_CONDITION, RULE_POOL, NULL, "redis* valkey*"}, /* parked on a mutex */
    {"bioProcessBackgroundJobs", WAIT_OTHER, RULE_POOL, NULL, "redis* valkey*"},
    {"ap_wait_or_timeout ap_mpm_podx_check", WAIT_OTHER, RULE_POOL | RULE_STICKS, NULL, NULL},
    {"PQgetResult PQexec* curl_easy_perform",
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

const struct wait_rule *wait_rule_for_hidden(const struct function *caller,
                                             const struct function *call,
                                             const struct function *waker)
{
    static const struct wait_rule row_lock = {"", WAIT_LOCK, RULE_BY_SITE | RULE_GRANTS, ROW_LOCK,
                                              NULL};
    static const struct wait_rule latch = {"", WAIT_LOCK, RULE_BY_SITE, LATCH, NULL};
    if (!caller->module->name || !glob_matches_any(MYSQL, caller->module->name, false) ||
        !glob_matches("handler::*", caller->name, false))
        return NULL;
    /* In storage/innobase: sync/srw_lock.cc makes its own futex calls, and lock/lock0lock.cc waits
     * for a record with a timeout. So may a wait for a free page, but no session ends that. */
    if (strcmp(call->name, "syscall") == 0)
        return &latch;
    bool is_ended_by_session =
        !waker || (waker->module->name && !glob_matches("tpool::*", waker->name, false));
    return glob_matches("*pthread_cond_timedwait*", call->name, false) && is_ended_by_session
               ? &row_lock
               : NULL;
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
        "uv_cond_*wait uv_sem_wait uv__sem_wait uv_mutex_*lock WaitLatch* WaitEventSetWait* "
        "pg_usleep "
        "mariadbd+0x* mysqld+0x* MDL_context::* MDL_lock::* MDL_wait::* thr_*unlock vio_*",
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
    return glob_matches_any("jemalloc_bg_thd mc-*maint mc-itemcrawler mc-log", thread_name, false);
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
