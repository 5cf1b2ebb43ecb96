/* What the rest of the program knows about Node.js. */
#include "base/glob.h"
#include "runtime/node/node.h"

/* clang-format off */
static const struct wait_rule wait_rules[] = {
    {"node::*::TaskQueue*::BlockingPop node::*TaskQueue*::Locked::BlockingPop",
     WAIT_OTHER, RULE_POOL | RULE_STICKS, NULL, NULL},
    {"v8::internal::Builtin_AtomicsWait v8::internal::FutexEmulation::Wait*",
     WAIT_CONDITION, 0, NULL, NULL},
    {0},
};
/* clang-format on */

static const struct numbering numberings[] = {
    {"<anonymous@", "0123456789", ':'},
    {0},
};

static const struct runtime_signature linux_signatures[] = {
    {"libnode.so*", "node", NULL},
    {"node", "node", NULL},
    {"nodejs", "node", NULL},
    {"*", "node", "napi_module_register"},
    {0},
};

static const struct runtime_signature windows_signatures[] = {
    {"node.exe", "node", NULL},
    {"libnode.dll", "node", NULL},
    {0},
};

static const char *system_walk_limit(struct live_process *process)
{
    /* A command that has just been started has not loaded its libraries yet. */
    AUTO_FREE char *library = live_find_library(process, "libnode.dll");
    return library || glob_matches("node.exe", process->name, true)
               ? "Windows cannot copy Node.js's JavaScript frames"
               : NULL;
}

const struct runtime_type node_type = {
    .title = "JavaScript",
    .module = {.kind = MODULE_JIT, .path = "[javascript]", .runtime = 4},

    .libraries = node_libraries,
    .is_linked_in = node_is_linked_in,
    .linux_signatures = linux_signatures,
    .windows_signatures = windows_signatures,

    .attach = node_attach,
    .attaches_early = true,
    .needs_plan_for = "the JavaScript frames",
    .perf_map_advice = "for its names, start it with --perf-basic-prof",
    .system_walk_limit = system_walk_limit,

    .system_libraries = "libnode.so* libuv.so* node nodejs libnode.dll node.exe",
    .system_packages = "node:* " NODE_BUILTINS_MODULE,
    .installed_packages = NODE_PACKAGES "*",

    .wait_rules = wait_rules,

    .numberings = numberings,
    .firefox_colour = "yellow",
};
