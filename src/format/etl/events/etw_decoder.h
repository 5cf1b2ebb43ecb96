/* Turns ETW records into events, for live sessions and for files alike. It joins each sample to the
 * halves of its stack, and drops idle samples. Switches, wakeups and disk requests become samples
 * too. One thread uses it. */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "format/etl/etw_clock.h"
#include "format/etl/etw_record.h"
#include "model/event.h"
#include "model/run.h"

struct etw_decoder;

struct etw_totals {
    uint64_t samples; /* idle ones aside */
    uint64_t idle_samples;
    uint64_t malformed_records;
    uint64_t period;         /* nanoseconds, as the session last announced it; 0 if it has not */
    uint64_t walked_samples; /* those delivered with at least half a stack */
    uint64_t walked_waits;
    bool has_switches;
    uint64_t lost_stacks; /* whose key is undefined, or may have stood for another stack */
    struct switch_gaps gaps;
};

/* Borrows the sink. */
struct etw_decoder *etw_decoder_create(struct etw_clock clock, struct event_sink *sink);
void etw_decoder_destroy(struct etw_decoder *decoder);

/* Only the waits of these processes get their wakers, and in a live session are held back for the
 * names of their files. It borrows the set. */
void etw_decoder_follow(struct etw_decoder *decoder, const struct map *pids);

/* Paths that start with `device` are to start with `drive`. It copies both. */
void etw_decoder_add_volume(struct etw_decoder *decoder, const char *device, const char *drive);

/* The observer is the process that wakes blocked threads only to have ETW walk their stacks. Such a
 * wakeup does not end a wait. */
void etw_decoder_set_observer(struct etw_decoder *decoder, uint32_t pid);

/* For a live session: records of some time between these ticks were lost. Call it before feeding
 * those that came after the loss. */
void etw_decoder_add_loss(struct etw_decoder *decoder, uint64_t earliest, uint64_t latest);

/* Takes the records in the order of time. A sample is held back until its stack is complete, or for
 * a second of the records' time, and later events wait behind it. Without a preview, a wait is
 * always held for that second, in case a gap turns up. A sample's pid is UINT32_MAX if neither its
 * stack nor a thread's event tells. */
void etw_decoder_feed(struct etw_decoder *decoder, const struct etw_record *record);

/* Delivers all that is held back, and the waits that have not ended. */
void etw_decoder_finish(struct etw_decoder *decoder);

struct etw_totals etw_decoder_totals(const struct etw_decoder *decoder);

/* A file is read in two passes, so that its rundowns and the definitions of its stack keys also
 * apply to earlier samples: preview every record, rewind, and feed the same records. */
void etw_decoder_preview(struct etw_decoder *decoder, const struct etw_record *record);

/* What the preview found. The strings are the decoder's, and NULL if the trace does not tell. */
struct etw_outline {
    uint64_t samples;
    uint64_t switches;
    uint64_t disk_requests;
    uint64_t reports; /* .NET's GC pauses and exceptions */
    /* Of any sample, idle or not, or switch; without those, of a request, or else a CLR event. */
    uint64_t first_ticks;
    uint64_t last_ticks;
    uint64_t period; /* that of the first samples, announced or not */
    const char *host;
    const char *product; /* such as "Windows 8 Pro" */
};

struct etw_outline etw_decoder_outline(const struct etw_decoder *decoder);

struct etw_process {
    const char *name; /* the very string that its event will have */
    uint32_t pid;
    uint64_t samples;
};

typedef ARRAY(struct etw_process) etw_processes;

/* After the rewind, and before any record is fed. The caller frees the array. */
etw_processes etw_decoder_processes(const struct etw_decoder *decoder);

/* `has_losses` says that records were lost. */
void etw_decoder_rewind(struct etw_decoder *decoder, bool has_losses);

/* Before any record is fed. The clock replaces the first one, and has the same rate. */
void etw_decoder_set_clock(struct etw_decoder *decoder, struct etw_clock clock);
