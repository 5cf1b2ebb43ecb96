#include "analysis/waits/work_rules.h"

#include "base/glob.h"
#include "runtime/runtime_type.h"

/* The name in either spelling, and the copies that GCC makes, such as NAME.isra.0. */
#define ENDS_IN(verb, noun) "*" verb noun " *" verb "_" noun " *" verb "_" noun ".*.? "

/* Of PostgreSQL, MariaDB and MySQL, Apache, Redis and IIS. */
static const char known_handlers[] =
    "PortalRun PortalStart dispatch_command ap_process_*request ap_run_handler processCommand "
    "*NOTIFICATION_CONTEXT::RequestDoWork";
/* Of Windows, libuv, GLib and Boost.Asio. */
static const char known_pools[] =
    "TppWorkerThread g_thread_pool_thread_proxy *asio::detail::scheduler::run";

/* clang-format off */
static const struct {
    enum work_role role;
    const char *names;
} usual_names[] = {
    {WORK_HANDLES_REQUEST,
     ENDS_IN("handle", "request") ENDS_IN("process", "request") ENDS_IN("serve", "request")
     ENDS_IN("dispatch", "request") "on_request *::onRequest *.onRequest"},
    {WORK_RUNS_TASK,
     ENDS_IN("run", "task") ENDS_IN("execute", "task") ENDS_IN("process", "task")
     ENDS_IN("handle", "task") ENDS_IN("do", "task") ENDS_IN("run", "job") ENDS_IN("execute", "job")
     ENDS_IN("process", "job") ENDS_IN("handle", "job") ENDS_IN("do", "job")
     "std::packaged_task*::operator() std::*::_Task_state*::_M_run"},
    {WORK_AWAITS,
     "*future*get *future*wait *wait*future* *wait*reply* *wait*response* *wait*result* "
     "*wait*done *wait*completion *wait*sub?task* *wait*subtask* *wait*child*task* *wait*child *task_wait "
     "*task::wait *task_join *join_task"},
    {WORK_SERVES_CONNECTION,
     "*handle*connection *serve*connection *handle*client *serve*client "
     "*connection?thread *connectionthread *client?thread *clientthread *process_request_thread"},
    {WORK_IS_OF_POOL, "*threadpool* *thread_pool* *workerpool* *worker_pool*"},
};
/* clang-format on */

unsigned work_rule_roles(const struct function *function)
{
    const char *name = function->name;
    if (!function->module->name)
        return 0;
    /* PHP's command line runs its script through the same function as its servers. */
    bool handles = glob_matches_any(known_handlers, name, false) ||
                   (glob_matches("php_execute_script*", name, false) &&
                    glob_matches_any("php-fpm* php-cgi*", function->module->name, false));
    bool runs_pool = glob_matches_any(known_pools, name, false);
    const struct runtime_type *type = runtime_type_by_number(function->module->runtime);
    if (type) {
        handles |= glob_matches_any(type->request_handlers, name, false);
        runs_pool |= glob_matches_any(type->pool_workers, name, false);
    }
    unsigned roles = 0;
    for (size_t index = 0; index < COUNT_OF(usual_names); index++)
        roles |=
            glob_matches_any(usual_names[index].names, name, true) ? usual_names[index].role : 0;
    /* In a standard library, a function of such a name also waits for the next request. */
    if (function->module->system)
        roles &= WORK_SERVES_CONNECTION;
    return roles | (handles ? WORK_HANDLES_REQUEST : 0) | (runs_pool ? WORK_RUNS_POOL : 0);
}
