/* What the rest of the program knows about Python. */
#include "base/glob.h"
#include "runtime/python/module_names.h"
#include "runtime/python/python.h"

/* clang-format off */
static const struct wait_rule wait_rules[] = {
    /* For an engine that follows no plan, or gives no address. */
    {"take_gil", WAIT_LOCK, RULE_INNER | RULE_BY_SITE, "GIL", NULL},
    {"_worker", WAIT_OTHER, RULE_POOL, NULL, "concurrent.futures.thread"},
    {"sleep Arbiter.sleep", WAIT_OTHER, RULE_POOL, NULL, "gunicorn.arbiter"},
    {"join Thread.join _shutdown", WAIT_CONDITION, RULE_JOINS, NULL, "threading"},
    {"result Future.result wait as_completed", WAIT_CONDITION, RULE_AWAITS, NULL, "concurrent.futures._base"},
    {"wait Barrier.wait Condition.wait Event.wait", WAIT_CONDITION, 0, NULL, "threading"},
    {"get *Queue.get", WAIT_CONDITION, RULE_POOL, NULL, "queue multiprocessing.queues gevent._threading"},
    {"*", WAIT_CONDITION, RULE_POOL, NULL, "_queue.*"},
    {"_queue_SimpleQueue_get*", WAIT_CONDITION, RULE_POOL, NULL, NULL},
    /* threading.Lock and RLock. From 3.13, each thread parks on a semaphore of its own. */
    {"PyThread_acquire_lock_timed", WAIT_LOCK, RULE_NEEDS_METHODS | RULE_PRIMITIVE, "Lock", NULL},
    {"_PyMutex_LockTimed _PyRecursiveMutex_Lock*",
     WAIT_LOCK, RULE_NEEDS_METHODS | RULE_PRIMITIVE | RULE_INNER | RULE_BY_SITE, "Lock", NULL},
    {"accept socket.accept", WAIT_NETWORK, RULE_LISTENS, NULL, "socket"},
    {0},
};
/* clang-format on */

static const struct runtime_signature linux_signatures[] = {
    {"libpython[23]*.so*", "python", NULL},
    {"python[23].*", "python", NULL},
    {"*", "python", "_PyEval_EvalFrameDefault"},
    {0},
};

static const struct runtime_signature windows_signatures[] = {
    {"python2*.dll", "python", NULL},
    {"python3*.dll", "python", NULL},
    {0},
};

static const char *system_walk_limit(struct live_process *process)
{
    /* A command that has just been started has not loaded its libraries yet. */
    AUTO_FREE char *library = live_find_library(process, "python3*.dll");
    return library || glob_matches_any("python.exe pythonw.exe python3*.exe", process->name, true)
               ? "Windows cannot copy Python's frames"
               : NULL;
}

const struct runtime_type python_type = {
    .title = "Python",
    .module = {.kind = MODULE_JIT, .path = "[python]", .runtime = 3},

    .libraries = python_libraries,
    .is_linked_in = python_is_linked_in,
    .linux_signatures = linux_signatures,
    .windows_signatures = windows_signatures,

    .attach = python_attach,
    .attaches_early = true,
    .needs_plan_for = "the Python frames",
    .system_walk_limit = system_walk_limit,

    .system_libraries = "libpython*.so* python python3 python3.? python3.?? python3.??t "
                        "python3*.dll python.exe pythonw.exe "
                        "*/python3.*/lib-dynload/*",
    .system_packages = PYTHON_STANDARD_LIBRARY "*",
    .installed_packages = PYTHON_SITE_PACKAGES "*",
    .is_interpreter = true,

    .wait_rules = wait_rules,
    .request_handlers = "*.do_GET *.do_POST *.do_PUT *.do_DELETE do_GET do_POST get_response "
                        "BaseHandler.get_response *wsgi_app BaseHandler.run",
    .pool_workers = "_worker",

    .firefox_colour = "blue",
};
