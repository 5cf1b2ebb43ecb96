/* Prints a trace, one line for each record or for each event that the decoder makes of them.
 *
 * Usage: etl_dump records|events|live TRACE.etl [OBSERVER_TID], where `live` decodes without a
 * preview. */
#include <inttypes.h>

#include "base/cursor.h"
#include "format/etl/etl_file.h"
#include "format/etl/events/etw_decoder.h"
#include "os/os.h"

enum {
    PAYLOAD_SHOWN = 36,
};

static void print_frames(const uint64_t *frames, size_t count)
{
    putchar('\t');
    for (size_t index = 0; index < count; index++)
        printf("%s%" PRIx64, index ? " " : "", frames[index]);
}

/* Every sample but a CPU's has the columns of a wait. */
static struct wait_event as_wait(const struct event *event)
{
    if (event->kind == EVENT_WAKEUP)
        return (struct wait_event){.wakeup = event->wakeup.id};
    if (event->kind == EVENT_RUNNING)
        return (struct wait_event){.since = event->running.since, .weight = event->running.weight};
    return event->wait;
}

static void print_sample(const struct event *event)
{
    print_frames(event->stack.kernel_frames, event->stack.kernel_frame_count);
    print_frames(event->stack.user_frames, event->stack.user_frame_count);
    printf("\t%s", event->stack.cut ? "lacking" : "walked");
    if (event->kind == EVENT_CPU_SAMPLE) {
        printf("\t%" PRIu64, event->cpu.weight);
        return;
    }
    struct wait_event sample = as_wait(event);
    const struct wait *wait = &sample.details;
    printf("\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%s\t%u\t%" PRIu64 "\t%" PRIu64 "\t%s\t%s",
           sample.weight, sample.since, wait->length, wait_kind_key(wait->kind), wait->flags,
           sample.wakeup, wait->bytes, wait->object ?: "", wait->device ?: "");
}

static void print_event(struct event_sink *sink, const struct event *event)
{
    static const char *const kinds[] = {
        [EVENT_START] = "thread",         [EVENT_EXIT] = "thread_exit",
        [EVENT_RENAME] = "rename",        [EVENT_PROCESS] = "process",
        [EVENT_PROCESS_EXIT] = "exit",    [EVENT_IMAGE] = "image",
        [EVENT_METHOD] = "method",        [EVENT_UNLOAD] = "unload",
        [EVENT_CPU_SAMPLE] = "sample",    [EVENT_WAIT] = "wait",
        [EVENT_WAKEUP] = "waker",         [EVENT_RUNNING] = "running",
        [EVENT_DISK_REQUEST] = "request",
    };
    (void)sink;
    printf("%s\t%" PRIu64 "\t%" PRIu32 "\t%" PRIu32, kinds[event->kind], event->time, event->pid,
           event->tid);
    const struct code_event *code = &event->code;
    if (!event_changes_state(event)) {
        print_sample(event);
    } else if (event->kind == EVENT_PROCESS) {
        printf("\t%s\t%" PRIu32 "\t%u", event->process.name, event->process.parent_pid,
               event->process.word_size);
    } else if (event->kind == EVENT_RENAME) {
        printf("\t%s", event->name);
    } else if (event->kind == EVENT_METHOD) {
        printf("\t%" PRIx64 "\t%s\t%s", code->start, code->module->path, code->method);
    } else if (event->kind == EVENT_IMAGE) {
        printf("\t%" PRIx64 "\t%s\t%" PRIx32 "\t%s", code->start, code->module->path,
               code->module->stamp.time, code->module->debug_path ?: "");
    }
    putchar('\n');
}

static void print_record(const struct etw_record *record)
{
    struct cursor guid = cursor_over(record->provider.bytes, sizeof(record->provider));
    printf("%08" PRIx32 "\t%u\t%u\t", cursor_u32(&guid), record->id, record->opcode);
    for (size_t index = 0; index < MIN(record->size, (size_t)PAYLOAD_SHOWN); index++)
        printf("%02x", record->payload[index]);
    putchar('\n');
}

static void print_events(struct etl_file *file, bool previews, uint32_t observer)
{
    struct event_sink sink = {print_event};
    struct etw_clock clock = etl_file_header(file)->wall_clock;
    clock.origin_time = 0;
    struct etw_decoder *decoder = etw_decoder_create(clock, &sink);
    etw_decoder_set_observer(decoder, observer);
    const struct etw_record *record;
    if (previews) {
        etl_file_expand_switches(file);
        while ((record = etl_file_next(file)))
            etw_decoder_preview(decoder, record);
        etw_decoder_rewind(decoder, etl_file_header(file)->lost_events);
    }
    while ((record = etl_file_next(file)))
        etw_decoder_feed(decoder, record);
    etw_decoder_finish(decoder);
    struct etw_totals totals = etw_decoder_totals(decoder);
    printf("gaps\t%" PRIu64 "\t%" PRIu64 "\n", totals.gaps.count, totals.gaps.thread_time);
    printf("totals\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\n", totals.samples, totals.walked_samples,
           totals.malformed_records);
    etw_decoder_destroy(decoder);
}

int main(int argc, char **argv)
{
    if (argc != 3 && argc != 4)
        return 2;
    AUTO_FCLOSE FILE *stream = NULL;
    struct etl_file *file = NULL;
    struct error *error = os_file_open(argv[2], &stream) ?: etl_file_open(stream, &file);
    if (error) {
        fprintf(stderr, "%s\n", error->lines.items[0]);
        error_free(error);
        return 1;
    }
    if (strcmp(argv[1], "records") == 0) {
        for (const struct etw_record *record; (record = etl_file_next(file));)
            print_record(record);
    } else {
        print_events(file, strcmp(argv[1], "live") != 0,
                     argc > 3 ? (uint32_t)strtoul(argv[3], NULL, 10) : 0);
    }
    etl_file_close(file);
    return 0;
}
