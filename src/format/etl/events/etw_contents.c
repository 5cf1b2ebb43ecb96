#include "format/etl/events/etw_contents.h"

#include <inttypes.h>

#include "base/cursor.h"
#include "format/etl/etw_provider.h"

enum {
    MAX_PROVIDERS = 1 << 12,
    MAX_LINES = 6,
};

/* Each is a key of the counts, with 0 as its second half. */
enum subject {
    SUBJECT_OTHER_PROVIDERS,
    SUBJECT_TRACE,
    SUBJECT_PROCESSES,
    SUBJECT_IMAGES,
    SUBJECT_STACKS,
    SUBJECT_FILES,
    SUBJECT_KERNEL,
    SUBJECT_GC,
    SUBJECT_DOTNET,
    SUBJECT_COUNT,
};

/* The ids of the keyword GC in the runtime's ClrEtwAll.man. */
static bool is_gc_event(unsigned id)
{
    return (id >= 1 && id <= 39) || (id >= 200 && id <= 209);
}

static enum subject subject_of(enum etw_provider provider, const struct etw_record *record)
{
    static const uint8_t subjects[ETW_PROVIDER_COUNT] = {
        [ETW_OTHER] = SUBJECT_KERNEL,      [ETW_PERF_INFO] = SUBJECT_KERNEL,
        [ETW_STACK_WALK] = SUBJECT_STACKS, [ETW_THREAD] = SUBJECT_PROCESSES,
        [ETW_PROCESS] = SUBJECT_PROCESSES, [ETW_IMAGE] = SUBJECT_IMAGES,
        [ETW_EVENT_TRACE] = SUBJECT_TRACE, [ETW_SYSTEM_CONFIG] = SUBJECT_TRACE,
        [ETW_IMAGE_ID] = SUBJECT_IMAGES,   [ETW_MERGE_CONFIG] = SUBJECT_TRACE,
        [ETW_CLR] = SUBJECT_DOTNET,        [ETW_CLR_RUNDOWN] = SUBJECT_DOTNET,
        [ETW_DISK_IO] = SUBJECT_FILES,     [ETW_FILE_IO] = SUBJECT_FILES,
    };
    return provider == ETW_CLR && is_gc_event(record->id) ? SUBJECT_GC : subjects[provider];
}

void etw_contents_add(struct etw_contents *contents, const struct etw_record *record)
{
    enum etw_provider provider = etw_provider_of(record);
    contents->has_kernel_events |= etw_provider_is_kernel(provider);
    uint64_t key[2];
    memcpy(key, record->provider.bytes, sizeof(key));
    if (provider != ETW_OTHER || !(key[0] | key[1])) {
        key[0] = subject_of(provider, record);
        key[1] = 0;
    } else if (contents->counts.count >= MAX_PROVIDERS) {
        key[0] = key[1] = SUBJECT_OTHER_PROVIDERS;
    }
    map_put(&contents->counts, key[0], key[1], map_get(&contents->counts, key[0], key[1]) + 1);
}

static char *describe(const struct map_entry *entry)
{
    static const char *const names[SUBJECT_COUNT] = {
        [SUBJECT_OTHER_PROVIDERS] = "other providers",
        [SUBJECT_TRACE] = "the trace and the machine",
        [SUBJECT_PROCESSES] = "processes and threads",
        [SUBJECT_IMAGES] = "loaded images",
        [SUBJECT_STACKS] = "stacks of other events",
        [SUBJECT_FILES] = "files",
        [SUBJECT_KERNEL] = "other activity of the kernel",
        [SUBJECT_GC] = ".NET garbage collection",
        [SUBJECT_DOTNET] = "other activity of .NET",
    };
    if (!entry->second && entry->first < SUBJECT_COUNT)
        return heap_string(names[entry->first]);
    uint64_t rest = __builtin_bswap64(entry->second);
    return heap_format("the provider {%08" PRIx32 "-%04x-%04x-%04x-%012" PRIx64 "}",
                       (uint32_t)entry->first, (uint16_t)(entry->first >> 32),
                       (uint16_t)(entry->first >> 48), (uint16_t)(rest >> 48), rest << 16 >> 16);
}

static int compare_counts(const void *first, const void *second)
{
    const struct map_entry *a = first;
    const struct map_entry *b = second;
    return COMPARE(b->value, a->value) ?: COMPARE(a->first, b->first) ?: COMPARE(a->second, b->second);
}

struct error *etw_contents_list(const struct etw_contents *contents, struct error *error)
{
    AUTO_ARRAY ARRAY(struct map_entry) subjects = {0};
    map_each (entry, &contents->counts)
        array_push(&subjects, *entry);
    array_sort(&subjects, compare_counts);
    uint64_t rest = 0;
    for (size_t index = 0; index < subjects.count; index++) {
        AUTO_FREE char *name = describe(&subjects.items[index]);
        if (index < MAX_LINES)
            error = error_add(error, "%9" PRIu64 "  %s", subjects.items[index].value, name);
        else
            rest += subjects.items[index].value;
    }
    return rest ? error_add(error, "%9" PRIu64 "  other subjects", rest) : error;
}

void etw_contents_deinit(struct etw_contents *contents)
{
    map_deinit(&contents->counts);
}
