/* A trace's metadata: its machine, the starts and ends of its processes, threads and code, and
 * what .NET reports. A zeroed one is empty. It owns all that its entries point to. */
#pragma once

#include "base/intern.h"
#include "format/clr/clr_reports.h"
#include "format/etl/etw_payload.h"
#include "format/etl/etw_provider.h"
#include "model/frame.h"

enum etw_subject {
    ETW_SUBJECT_PROCESS,
    ETW_SUBJECT_THREAD,
    ETW_SUBJECT_THREAD_NAME,
    ETW_SUBJECT_IMAGE,
    ETW_SUBJECT_METHOD,
    ETW_SUBJECT_REPORT, /* `start` has the ticks at which it began, and `name` its label or NULL */
};

enum etw_phase {
    ETW_BEGUN,
    ETW_FOUND, /* in a rundown: it began at some time before */
    ETW_ENDED,
};

struct etw_metadata_entry {
    uint64_t ticks;
    uint64_t start; /* of code */
    uint64_t end;
    const struct module *module; /* an image's path is still the kernel's own */
    const char *name;            /* interned */
    uint32_t pid;                /* 0 for code in the kernel */
    uint32_t tid;
    uint32_t parent_pid;
    uint8_t subject; /* enum etw_subject */
    uint8_t phase;   /* enum etw_phase */
    uint8_t word_size;
    uint8_t report; /* enum clr_report_kind */
};

struct etw_volume {
    const char *device;
    const char *drive;
};

struct etw_metadata {
    ARRAY(struct etw_metadata_entry)
    list;             /* in the order of the records; the owner may change it */
    const char *host; /* these three are NULL until the trace tells */
    const char *product;
    const char *windows_folder;
    ARRAY(struct etw_volume) volumes;
    uint64_t lowest_driver; /* 0 if there is none yet */
    struct map identities;  /* (pid, base) -> what is known of the image whose event comes next */
    struct map assemblies;  /* (pid and its generation, the CLR's module id) -> module */
    struct map pid_generations; /* how many processes have had the pid before */
    struct map kernel_threads;  /* (pid, tid) of each, also after its end */
    struct clr_reports clr;
    uint64_t report_count;    /* of GC pauses and exceptions */
    uint64_t first_clr_ticks; /* of the main provider's records */
    uint64_t last_clr_ticks;
    struct intern_table interned;
    struct arena storage;
    struct buffer text;
};

void etw_metadata_deinit(struct etw_metadata *metadata);

bool etw_metadata_is_kernel(const struct etw_metadata *metadata, uint64_t address,
                            unsigned pointer_size);

/* Whether the thread never runs user code, as in System, Registry and MemCompression. */
bool etw_metadata_is_kernel_thread(const struct etw_metadata *metadata, uint32_t pid, uint32_t tid);

/* The path with a drive's letter in place of its device, if the trace tells which that is. It
 * lasts until the next call. */
const char *etw_metadata_drive_path(struct etw_metadata *metadata, const char *path);

/* For the readers of records: a lasting copy, and a lasting copy of a payload's next text. */
const char *etw_metadata_intern(struct etw_metadata *metadata, const char *text);
const char *etw_metadata_read_text(struct etw_metadata *metadata, struct cursor *payload);
