#include "capture/bpf/bpf_source.h"
#include "capture/perf/perf_source.h"
#include "capture/ptrace/messages.h"
#include "capture/ptrace/ptrace_source.h"
#include "capture/ptrace/tracer.h"
#include "capture/uprobes/supervisor.h"

enum {
    DEFAULT_RATE = 999,
    PTRACE_RATE = 199,
};

const struct engine *source_engines(size_t *count)
{
    static const struct engine engines[] = {
        {"bpf", bpf_source_open, DEFAULT_RATE,
         .helper = {SUPERVISOR_FLAG, .main = supervisor_main}},
        {"perf", perf_source_open, .default_rate = DEFAULT_RATE},
        {"ptrace", ptrace_source_open, PTRACE_RATE,
         .risk = "it stops threads, which makes some of their long reads and writes return short "
                 "counts, and a service that does not check for those then loses data",
         .helper = {TRACER_FLAG, .main = tracer_main}},
    };
    *count = COUNT_OF(engines);
    return engines;
}
