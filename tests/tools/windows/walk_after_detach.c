/* Keeps a sample of its own code, as the sampler keeps one that waits for a PDB, while its process
 * is detached and forgotten. Prints the module and the offset of that code before and after. */
#include <inttypes.h>
#include <stdio.h>

#include "arch/registers.h"
#include "os/os.h"
#include "track/tracker.h"
#include "track/windows/live_host.h"

static void print_location(struct tracker *tracker, struct snapshot *snapshot, uint64_t address)
{
    struct code_location found;
    do {
        tracker_finish_loading(tracker, true);
        snapshot_restart_walk(snapshot);
        struct frame_walker *walker;
        found = snapshot_find_code(snapshot, address, &walker);
    } while (!snapshot_end_walk(snapshot));
    printf("%s %" PRIx64 "\n", found.module ? module_name(&found.module->module) : "nothing",
           found.offset);
}

int main(void)
{
    uint32_t pid = GetCurrentProcessId();
    CLEANUP(remote_close) struct remote remote;
    if (remote_open(pid, &remote))
        return 1;
    struct log log = {log_ignore};
    struct symbol_search search = {.log = &log};
    struct host *host = live_host_create(&(struct live_host_options){.log = &log});
    struct tracker *tracker = tracker_create(&(struct tracker_options){host, .search = &search});
    live_host_add_process(host, &remote);
    tracker_apply(tracker, &(struct event){EVENT_ATTACH, .pid = pid});

    uint64_t address = (uint64_t)print_location;
    struct registers registers = {.values[REGISTER_IP] = address, .word_size = sizeof(void *)};
    struct event sample = {EVENT_CPU_SAMPLE, os_monotonic_time(), pid, GetCurrentThreadId(),
                           .stack.registers = &registers};
    struct snapshot first;
    struct snapshot deferred;
    if (!tracker_resolve(tracker, &sample, &first))
        return 1;
    print_location(tracker, &first, address);
    if (!tracker_resolve(tracker, &sample, &deferred))
        return 1;
    tracker_apply(tracker, &(struct event){EVENT_DETACH, .pid = pid});
    live_host_remove_process(host, pid);
    tracker_apply(tracker, &(struct event){EVENT_PROCESS_EXIT, .pid = pid});
    print_location(tracker, &deferred, address);

    snapshot_release(&first);
    snapshot_release(&deferred);
    tracker_destroy(tracker);
    host->destroy(host);
    return 0;
}
