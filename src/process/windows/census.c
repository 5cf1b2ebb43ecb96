#include "process/windows/census.h"

#include <winternl.h>

#define LENGTH_MISMATCH ((LONG)0xc0000004)

enum {
    ROOM_TO_GROW = 64 << 10,
};

static int compare_ages(const void *first, const void *second)
{
    const struct census_entry *one = first;
    const struct census_entry *other = second;
    /* The clock is coarse. Windows lists processes as they were created, and names lie in order. */
    return one->created != other->created ? COMPARE(one->created, other->created)
                                          : COMPARE(one->name, other->name);
}

struct error *census_take(struct census *census)
{
    census->entries.count = 0;
    if (!census->query)
        census->query = api_find(L"ntdll.dll", "NtQuerySystemInformation");
    struct buffer *reply = &census->reply;
    ULONG needed = 0;
    LONG status;
    while ((status = census->query(SystemProcessInformation, reply->bytes, (ULONG)reply->size,
                                   &needed)) == LENGTH_MISMATCH)
        *buffer_extend(reply, GREATER(needed, reply->size) - reply->size + ROOM_TO_GROW) = 0;
    if (status < 0)
        return error_new("listing the processes failed with status 0x%lx", (ULONG)status);
    for (uint8_t *next = reply->bytes; next;) {
        const SYSTEM_PROCESS_INFORMATION *process = (const void *)next;
        struct census_entry entry = {
            .pid = HandleToULong(process->UniqueProcessId),
            .parent = HandleToULong(process->InheritedFromUniqueProcessId),
            .session = process->SessionId,
            .created = (uint64_t)process->CreateTime.QuadPart,
            .name = process->ImageName.Buffer,
            .name_length = process->ImageName.Length / 2,
            .information = next,
        };
        if (process->NumberOfThreads)
            array_push(&census->entries, entry);
        next = process->NextEntryOffset ? next + process->NextEntryOffset : NULL;
    }
    array_sort(&census->entries, compare_ages);
    return NULL;
}

void census_deinit(struct census *census)
{
    array_deinit(&census->entries);
    buffer_deinit(&census->reply);
}

const struct census_entry *census_find(const struct census *census, uint32_t pid)
{
    array_each (entry, &census->entries) {
        if (entry->pid == pid)
            return entry;
    }
    return NULL;
}

char *census_name(const struct census_entry *entry)
{
    return entry->pid == CENSUS_IDLE_PID ? heap_string("Idle")
                                         : api_narrow(entry->name, entry->name_length);
}
