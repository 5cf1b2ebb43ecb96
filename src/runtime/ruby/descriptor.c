/* What the rest of the program knows about Ruby. */
#include "runtime/ruby/ruby.h"

#define VM "[ruby]"
#define SERIAL "0123456789_"

/* clang-format off */
static const struct wait_rule wait_rules[] = {
    {"sleep Kernel?sleep", WAIT_SLEEP, RULE_KEEPS_LOCK, NULL, VM},
    {"wait Thread::ConditionVariable#wait", WAIT_CONDITION, RULE_KEEPS_LOCK, NULL, VM},
    {"join value Thread#join Thread#value", WAIT_CONDITION, RULE_JOINS, NULL, VM},
    {"accept *Server#accept Socket#accept", WAIT_NETWORK, RULE_LISTENS, NULL, VM},
    /* Puma */
    {"block?(2?levels)?in?*spawn_thread block?in?*start!", WAIT_OTHER, RULE_POOL, NULL, "thread_pool.rb"},
    {0},
};
/* clang-format on */

/* Rails compiles a template to a method such as _orders_index_html_erb__4322015588447086_14380. */
static const struct numbering numberings[] = {
    {"_erb_", SERIAL, 0},
    {"_haml_", SERIAL, 0},
    {"_slim_", SERIAL, 0},
    {"builder__", SERIAL, 0},
    {"_inline_template_", SERIAL, 0},
    {0},
};

static const struct runtime_signature linux_signatures[] = {
    {"libruby*.so*", "ruby", NULL},
    {"ruby*", "ruby", "rb_current_receiver"},
    {0},
};

static const struct runtime_signature windows_signatures[] = {
    {"*-ruby*.dll", "ruby", NULL},
    {0},
};

const struct runtime_type ruby_type = {
    .title = "Ruby",
    .module = {.kind = MODULE_JIT, .path = VM, .runtime = 6},

    .libraries = ruby_libraries,
    .linux_signatures = linux_signatures,
    .windows_signatures = windows_signatures,

    .attach = ruby_attach,
    .attaches_early = true,
    .needs_plan_for = "the Ruby frames",

    .system_libraries = "libruby*.so* ruby ruby?.? *-ruby*.dll */lib/ruby/?.?.?/*.so "
                        "/usr/lib/*/ruby/?.?.?/*.so",
    .system_packages = "*/lib/ruby/?.?.?/* */lib/ruby/*/rubygems/*",
    .installed_packages = "*/gems/* */vendor_ruby/*",
    .is_interpreter = true,

    .wait_rules = wait_rules,
    .internal_threads = "puma?stat?p* puma?wrkr?check puma?*?thread puma?*?reap* puma?*?trim*",

    .numberings = numberings,
    .firefox_colour = "lightred",
};
