/* Usage: list_samples RECORDING
 *
 * Prints all that a recording says of each frame and each sample, in the file's order, as JSON.
 * tests/support/replay/samples.py reads it. */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>

#include "recording/reader.h"

struct sample_list {
    struct sample_sink sink;
    ARRAY(struct sample) samples;
};

static void on_sample(struct sample_sink *sink, const struct sample *sample)
{
    array_push(&CONTAINER_OF(sink, struct sample_list, sink)->samples, *sample);
}

/* Bytes that are not UTF-8 pass as they are. */
static void print_text(const char *before, const char *text)
{
    printf("%s\"", before);
    for (const char *at = text; *at; at++) {
        if ((unsigned char)*at < ' ' || *at == '"' || *at == '\\')
            printf("\\u%04x", *at);
        else
            putchar(*at);
    }
    putchar('"');
}

static void print_frame(const struct recording *recording, const struct recorded_frame *frame)
{
    print_text("[", recording->modules.items[frame->frame.module].path);
    printf(",%" PRIu64 ",%s", frame->frame.offset, frame->frame.guessed ? "true" : "false");
    print_text(",", frame->name.count ? code_kind_key(frame->name.kind)
                                      : unnamed_cause_key(frame->name.cause));
    printf(",[");
    for (uint32_t index = 0; index < frame->name.count; index++) {
        const struct location *location = &frame->name.locations[index];
        print_text(index ? ",[" : "[", location->function);
        print_text(",", location->file);
        printf(",%" PRIu32 "]", location->line);
    }
    printf("]]\n");
}

static void print_stack(const struct recording *recording, uint32_t leaf)
{
    printf(",[");
    for (uint32_t node = leaf; node; node = recording->stacks.items[node].parent)
        printf("%s%" PRIu32, node == leaf ? "" : ",", recording->stacks.items[node].frame);
    printf("]");
}

static void print_sample(const struct recording *recording, const struct sample *sample)
{
    const struct thread *thread = &recording->threads.items[sample->thread];
    printf("[%d,%" PRIu64 ",%" PRIu64 ",%" PRIu32 ",%" PRIu32, sample->kind, sample->time,
           sample->weight, thread->pid, thread->tid);
    print_text(",", thread->name);
    print_text(",", thread->process_name);
    print_text(",", stack_end_key(sample->end));
    printf(",%" PRIu32, recording->threads.items[sample->waker.thread].tid);
    printf(",%u", sample->wait.flags);
    print_text(",", sample->wait.object ?: "");
    print_stack(recording, sample->stack);
    print_stack(recording, sample->waker.stack);
    printf("]\n");
}

int main(int count, char **arguments)
{
    if (count != 2)
        errx(2, "usage: list_samples RECORDING");
    struct sample_list list = {.sink.on_sample = on_sample};
    struct recording recording;
    struct error *error = recording_read(arguments[1], &list.sink, &recording);
    if (error || recording.damage)
        errx(1, "%s", error ? error_flatten(error) : recording.damage);
    printf("{\"frames\":[null");
    for (size_t number = 1; number < recording.frames.count; number++) {
        putchar(',');
        print_frame(&recording, &recording.frames.items[number]);
    }
    printf("],\"samples\":[");
    array_each (sample, &list.samples) {
        printf("%s", sample == list.samples.items ? "" : ",");
        print_sample(&recording, sample);
    }
    printf("]}\n");
    array_deinit(&list.samples);
    recording_deinit(&recording);
    return 0;
}
