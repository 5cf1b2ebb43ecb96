#include "process/windows/process_snapshot.h"

#include <winternl.h>

/* STATUS_INFO_LENGTH_MISMATCH in ntstatus.h. The reply's layout is in MinGW's winternl.h. */
#define LENGTH_MISMATCH ((LONG)0xc0000004)

enum {
    ROOM_TO_GROW = 64 << 10,
};

static int compare_ages(const void *first, const void *second)
{
    const struct process_snapshot_entry *one = first;
    const struct process_snapshot_entry *other = second;
    /* The clock is coarse. Windows lists processes as they were created, and names lie in order. */
    return one->created != other->created ? COMPARE(one->created, other->created)
                                          : COMPARE(one->name, other->name);
}

struct error *process_snapshot_take(struct process_snapshot *snapshot)
{
    snapshot->entries.count = 0;
    if (!snapshot->query)
        snapshot->query = api_find(L"ntdll.dll", "NtQuerySystemInformation");
    struct buffer *reply = &snapshot->reply;
    ULONG needed = 0;
    LONG status;
    while ((status = snapshot->query(SystemProcessInformation, reply->bytes, (ULONG)reply->size,
                                     &needed)) == LENGTH_MISMATCH)
        *buffer_extend(reply, MAX(needed, reply->size) - reply->size + ROOM_TO_GROW) = 0;
    if (status < 0)
        return error_new("listing the processes failed with status 0x%lx", (ULONG)status);
    for (uint8_t *next = reply->bytes; next;) {
        const SYSTEM_PROCESS_INFORMATION *process = (const void *)next;
        struct process_snapshot_entry entry = {
            .pid = HandleToULong(process->UniqueProcessId),
            .parent = HandleToULong(process->InheritedFromUniqueProcessId),
            .session = process->SessionId,
            .created = (uint64_t)process->CreateTime.QuadPart,
            .name = process->ImageName.Buffer,
            .name_length = process->ImageName.Length / 2,
            .information = next,
        };
        if (process->NumberOfThreads)
            array_push(&snapshot->entries, entry);
        next = process->NextEntryOffset ? next + process->NextEntryOffset : NULL;
    }
    array_sort(&snapshot->entries, compare_ages);
    return NULL;
}

void process_snapshot_deinit(struct process_snapshot *snapshot)
{
    array_deinit(&snapshot->entries);
    buffer_deinit(&snapshot->reply);
}

const struct process_snapshot_entry *process_snapshot_find(const struct process_snapshot *snapshot,
                                                           uint32_t pid)
{
    array_each (entry, &snapshot->entries) {
        if (entry->pid == pid)
            return entry;
    }
    return NULL;
}

char *process_snapshot_name(const struct process_snapshot_entry *entry)
{
    return entry->pid == IDLE_PID ? heap_string("Idle")
                                  : api_narrow(entry->name, entry->name_length);
}
