#include "base/wording.h"

#include <string.h>

#include "base/compiler.h"

const char wording_more_memory[] = "free some memory, or enlarge the paging file";
const char wording_leave_memory[] = "free some memory, or enlarge the paging file";
const char wording_count_calls[] = "on Windows, calls are sampled and not counted";
const char wording_more_threads[] = "free some memory, or enlarge the paging file";
const char wording_read_private_file[] =
    "only a recording's owner and administrators can read it: use that account, or a prompt that "
    "was opened with \"Run as administrator\"";
const char wording_continue_process[] =
    "let it continue (in Resource Monitor, or in its debugger), and record again";
const char wording_name_generated_code[] = "on Windows, only Java, .NET and Node.js have names";
const char wording_sample_running_threads[] = "see: stackout doctor";
const char wording_copy_interpreted_frames[] = "those take the suspend engine";
const char wording_targets[] =
    "give one of -p PID, --process NAME, --service NAME, --app-pool NAME, --system and -- COMMAND";

bool wording_omits_flag(const char *name)
{
    static const char *const linux_only[] = {
        "cgroup", "events", "list-events", "functions", "call-budget", "debuginfod", "ca-file"};
    for (size_t index = 0; index < COUNT_OF(linux_only); index++) {
        if (strcmp(name, linux_only[index]) == 0)
            return true;
    }
    return false;
}

const char wording_service_help[] = "a Windows service, through restarts";
const char wording_frequency_help[] =
    "samples a second of each busy thread\n(default 999, and fewer with suspend)";
const char wording_analysis_help[] = "hotspots (the default): where the CPU time goes\n"
                                     "waits: that, and why threads are off the CPU";
const char wording_engine_help[] = "etw or suspend (default: the best that works)";

const char wording_main_examples[] =
    "Examples, from a prompt that was opened with \"Run as administrator\":\n"
    "  stackout record --service Orders -d 30 -o orders.stackout\n"
    "  stackout report orders.stackout --view bottom-up\n";
const char wording_record_examples[] =
    "Examples, from a prompt that was opened with \"Run as administrator\":\n"
    "  stackout record --service Orders -d 30 -o orders.stackout\n"
    "  stackout record --app-pool Shop -d 30\n"
    "  stackout record -- convert.exe large.log\n";
const char wording_export_examples[] =
    "Examples:\n"
    "  stackout export orders.stackout --format firefox -o orders.json\n"
    "  stackout export orders.stackout --format pprof -o orders.pb.gz\n"
    "  stackout export db.stackout --format chrome --metric wait -o db.json\n";
