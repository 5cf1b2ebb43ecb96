/* What the rest of the program knows about the runtimes that have no folder of their own, and whose
 * code has names only if they write a perf map. A type that comes earlier overrides these. */
#include "runtime/perfmap/perfmap.h"

static const struct runtime_signature linux_signatures[] = {
    {"libperl.so*", "perl", NULL},
    {"perl", "perl", NULL},
    {"beam.smp", "erlang", NULL},
    {0},
};

static const struct runtime_signature windows_signatures[] = {
    {"perl5*.dll", "perl", NULL},
    {"beam.smp.dll", "erlang", NULL},
    {0},
};

const struct runtime_type perfmap_type = {
    .title = "generated",
    .module = {.kind = MODULE_JIT, .path = "[jit]"},
    .is_linked_in = perfmap_is_written,
    .linux_signatures = linux_signatures,
    .windows_signatures = windows_signatures,
    .attach = perfmap_attach,
    /* A map that is written anew keeps no trace of the names of the first samples. */
    .attaches_early = true,
    .attaching_has_cost = true,
};
