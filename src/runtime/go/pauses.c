#include "runtime/go/pauses.h"

#include "os/os.h"
#include "runtime/gc_report.h"

/* The runtime reads its clock a little before it counts the cycle. */
#define MAX_COUNTING_DELAY (100 * MILLISECOND)

/* On Windows a binary is read only after its first sample, and that may take this long. */
#define MAX_ATTACH_DELAY (2 * SECOND)

/* InterruptTime in KUSER_SHARED_DATA, which is the clock of Go's src/runtime/time_windows.h. */
enum {
    INTERRUPT_TIME_ADDRESS = 0x7ffe0008,
    INTERRUPT_TIME_UNIT = 100, /* nanoseconds */
};

struct pause_history {
    uint64_t last_gc_unix;
    uint64_t pause_total_ns;
    uint64_t pause_ns[GO_PAUSE_RING_SIZE];
    uint64_t pause_end[GO_PAUSE_RING_SIZE];
    uint32_t numgc;
    uint32_t numforcedgc;
};

_Static_assert(offsetof(struct pause_history, numgc) ==
                   GO_PAUSE_HEADER_BYTES + GO_PAUSE_RINGS_BYTES,
               "padded");

static bool read_history(const struct go_pauses *self, struct pause_history *history)
{
    return live_read(self->host->process, self->at.last_gc_unix, history, sizeof(*history));
}

/* Leaves the recent cycles to the first poll. The recording drops those from before its start. */
static void rewind_on_windows(struct go_pauses *self, const struct pause_history *history)
{
    struct live_process *process = self->host->process;
    uint64_t clock =
        live_peek(process, INTERRUPT_TIME_ADDRESS, sizeof(clock)) * INTERRUPT_TIME_UNIT;
    uint64_t stamp = live_peek(process, self->at.last_gc_nanotime, sizeof(stamp));
    if (!stamp || stamp > clock || clock - stamp > MAX_ATTACH_DELAY ||
        self->polled_at < MAX_ATTACH_DELAY)
        return;
    self->clock_offset = (int64_t)(live_now(process) - clock);
    self->polled_at -= MAX_ATTACH_DELAY;
    for (size_t age = 0; age < GO_PAUSE_RING_SIZE && self->cycles; age++) {
        uint32_t slot = (self->cycles - 1) % GO_PAUSE_RING_SIZE;
        if (history->last_gc_unix - history->pause_end[slot] > MAX_ATTACH_DELAY - (clock - stamp))
            return;
        self->cycles--;
        self->total -= history->pause_ns[slot];
    }
}

void go_pauses_init(struct go_pauses *pauses, const struct runtime_host *host,
                    const struct go_binary *binary)
{
    *pauses = (struct go_pauses){host, .clock_offset = INT64_MAX};
    if (!host->process || !binary->memstats.last_gc_unix)
        return;
    pauses->at =
        (struct go_memstats){host->binary.load_address + binary->memstats.last_gc_unix,
                             host->binary.load_address + binary->memstats.last_gc_nanotime};
    pauses->polled_at = live_now(host->process);
    /* If its variables are not mapped yet, it has had no cycle. */
    struct pause_history history;
    if (read_history(pauses, &history)) {
        pauses->cycles = history.numgc;
        pauses->total = history.pause_total_ns;
        if (live_is_windows(host->process))
            rewind_on_windows(pauses, &history);
    }
}

static void send_mark(struct go_pauses *self)
{
    const char *label = self->at.last_gc_unix ? "Go"
                        : self->host->process ? "its runtime keeps them in an unknown way"
                                              : "its memory cannot be read";
    gc_report_collector(self->host, label,
                        GC_IS_CONCURRENT | (self->at.last_gc_unix ? 0 : GC_IS_UNREADABLE));
    self->has_sent_mark = true;
}

/* When the last cycle ended, on our clock. That is the runtime's own on Linux, outside a time
 * namespace. Any other is set by the polls that came soonest after a cycle. */
static uint64_t find_last_end(struct go_pauses *self, uint64_t last_poll)
{
    uint64_t stamp = live_peek(self->host->process, self->at.last_gc_nanotime, sizeof(stamp));
    uint64_t now = live_now(self->host->process);
    if (stamp <= now && stamp + MAX_COUNTING_DELAY >= last_poll &&
        !live_is_windows(self->host->process))
        return stamp;
    self->clock_offset = MIN(self->clock_offset, (int64_t)(now - stamp));
    return MIN(MAX(stamp + (uint64_t)self->clock_offset, last_poll), now);
}

static void report_cycles(struct go_pauses *self, const struct pause_history *history,
                          uint64_t last_poll)
{
    uint64_t last_end = find_last_end(self, last_poll);
    uint64_t earliest = last_poll - MIN(last_poll, MAX_COUNTING_DELAY);
    uint32_t count = history->numgc - self->cycles;
    uint32_t kept = MIN(count, GO_PAUSE_RING_SIZE);
    uint64_t rest = history->pause_total_ns - self->total;
    uint64_t first_end = last_end;
    for (uint32_t age = kept; age > 0; age--) {
        uint32_t slot = (history->numgc - age) % GO_PAUSE_RING_SIZE;
        /* A step of the wall clock must not move a cycle far from its poll. */
        uint64_t before_last =
            history->last_gc_unix - MIN(history->last_gc_unix, history->pause_end[slot]);
        uint64_t end = last_end - MIN(before_last, last_end - MIN(last_end, earliest));
        /* Windows' clock is too coarse to see most pauses, and a pause must weigh something. */
        uint64_t length = MAX(MIN(history->pause_ns[slot], end), 1);
        gc_report_pause(self->host, end,
                        (struct gc_event){end - length, length, .flags = GC_IS_CYCLE});
        rest -= MIN(rest, length);
        first_end = MIN(first_end, end);
    }
    if (count > kept && first_end > last_poll)
        gc_report_pause(self->host, first_end,
                        (struct gc_event){last_poll, MAX(MIN(rest, first_end - last_poll), 1),
                                          count - kept, GC_IS_CYCLE | GC_IS_SUM, NULL});
}

/* False while the next cycle is being stored, and for the memory of another program. */
static bool is_consistent(const struct pause_history *history)
{
    return history->last_gc_unix &&
           history->pause_end[(history->numgc - 1) % GO_PAUSE_RING_SIZE] == history->last_gc_unix;
}

void go_pauses_poll(struct go_pauses *pauses)
{
    if (!pauses->has_sent_mark)
        send_mark(pauses);
    if (!pauses->at.last_gc_unix)
        return;
    struct live_process *process = pauses->host->process;
    uint64_t last_poll = pauses->polled_at;
    pauses->polled_at = live_now(process);
    uint64_t cycles = live_peek(
        process, pauses->at.last_gc_unix + offsetof(struct pause_history, numgc), sizeof(uint32_t));
    struct pause_history history;
    if (!cycles || cycles == pauses->cycles)
        return;
    if (!read_history(pauses, &history) || !is_consistent(&history)) {
        pauses->polled_at = last_poll;
        return;
    }
    if (history.numgc > pauses->cycles)
        report_cycles(pauses, &history, last_poll);
    pauses->cycles = history.numgc;
    pauses->total = history.pause_total_ns;
}
