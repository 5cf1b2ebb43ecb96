#include "base/wording.h"

const char wording_more_memory[] = "free some memory, or enlarge the paging file";
const char wording_leave_memory[] = "free some memory, or enlarge the paging file";
const char wording_more_threads[] = "free some memory, or enlarge the paging file";
const char wording_read_private_file[] =
    "only a recording's owner and administrators can read it: use that account, or a prompt that "
    "was opened with \"Run as administrator\"";
const char wording_continue_process[] =
    "let it continue (in Resource Monitor, or in its debugger), and record again";
const char wording_name_generated_code[] = "on Windows, only Java and .NET have names";
const char wording_targets[] =
    "give one of -p PID, --process NAME, --service NAME, --app-pool NAME, --system and -- COMMAND";

const char wording_main_examples[] =
    "Examples, from a prompt that was opened with \"Run as administrator\":\n"
    "  stackout record --service Orders -d 30 -o orders.stackout\n"
    "  stackout report orders.stackout --view bottom-up\n";
const char wording_record_examples[] =
    "Examples, from a prompt that was opened with \"Run as administrator\":\n"
    "  stackout record --service Orders -d 30 -o orders.stackout\n"
    "  stackout record --app-pool Shop -d 30\n"
    "  stackout record -- convert.exe large.log\n";
