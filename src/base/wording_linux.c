#include "base/wording.h"

const char wording_more_memory[] =
    "free some memory, or raise the limit that ulimit -v or the cgroup sets";
const char wording_leave_memory[] =
    "run stackout outside the service's cgroup, as on the host, or free memory or raise the limit";
const char wording_count_calls[] = "for exact counts of calls: stackout record --analysis calls";
const char wording_more_threads[] = "raise the limit on processes: ulimit -u";
const char wording_read_private_file[] =
    "only a recording's owner can read it: use that account, or sudo";
const char wording_continue_process[] =
    "let it continue (kill -CONT, or in its debugger), and record again";
const char wording_name_generated_code[] =
    "have it write a perf map or a jitdump file, as it would for Linux perf";
const char wording_sample_running_threads[] =
    "that takes perf events or BPF, so run it with sudo, or see: stackout doctor";
const char wording_copy_interpreted_frames[] = "those take the bpf engine, so run it with sudo";
const char wording_targets[] =
    "give one of -p PID, --process NAME, --service NAME, --cgroup PATH, --system and -- COMMAND";

bool wording_omits_flag(const char *name)
{
    (void)name;
    return false;
}

const char wording_service_help[] = "a systemd service, through restarts";
const char wording_frequency_help[] =
    "samples a second of each busy thread\n(default 999, and fewer with ptrace)";
const char wording_analysis_help[] = "hotspots (the default): where the CPU time goes\n"
                                     "calls: that, and counts of calls (needs root);\n"
                                     "  probes patch the process's own copy of its code\n"
                                     "waits: that, and why threads are off the CPU\n"
                                     "hardware: the CPU time, and the CPU's counters";
const char wording_engine_help[] = "bpf, perf or ptrace\n"
                                   "(default: the best that works, but never ptrace,\n"
                                   "which can cut a service's reads and writes short)";

const char wording_main_examples[] =
    "Examples:\n"
    "  sudo stackout record --process nginx -d 10 -o nginx.stackout\n"
    "  stackout report nginx.stackout --view bottom-up\n";
const char wording_record_examples[] =
    "Examples:\n"
    "  sudo stackout record -p 812 -d 10\n"
    "  sudo stackout record --service nginx -d 30 -o nginx.stackout\n"
    "  stackout record -- gzip -k large.log\n";
const char wording_export_examples[] =
    "Examples:\n"
    "  stackout export nginx.stackout --format folded | flamegraph.pl > nginx.svg\n"
    "  stackout export nginx.stackout --format pprof -o nginx.pb.gz\n"
    "  stackout export db.stackout --format chrome --metric wait -o db.json\n";
