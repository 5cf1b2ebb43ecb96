/* What the tests of the recording format share: files in memory, and a small known recording. */
#pragma once

#include <sys/mman.h>

#include "base/buffer.h"
#include "os/linux/descriptor.h"
#include "os/os.h"
#include "recording/reader.h"
#include "recording/writer.h"
#include "unit.h"

#define PERIOD 1001001

struct draft {
    struct recording_writer *writer;
    FILE *file;
    char *bytes; /* all that was flushed */
    size_t size;
};

static inline void draft_append(struct draft *draft, const struct buffer *bytes)
{
    fwrite(bytes->bytes, 1, bytes->size, draft->file);
    fflush(draft->file);
}

static inline void draft_write_progress(struct draft *draft, struct run_progress progress,
                                        bool last)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    assert_no_error(recording_writer_flush(draft->writer, &progress, last, &bytes));
    draft_append(draft, &bytes);
}

static inline void draft_begin_as(struct draft *draft, const char *analysis)
{
    *draft = (struct draft){.writer = recording_writer_create()};
    draft->file = open_memstream(&draft->bytes, &draft->size);
    struct run_header header = {
        .wall_time = 1700000000 * SECOND,
        .period = PERIOD,
        .host = "web-1",
        .system = "Linux 6.1.0 x86_64",
        .producer = "stackout 0.1.0",
        .target = "shop (pid 812)",
        .engine = "bpf",
        .analysis = analysis,
    };
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    assert_no_error(recording_writer_begin(draft->writer, &header, &bytes));
    draft_append(draft, &bytes);
}

static inline void draft_begin(struct draft *draft)
{
    draft_begin_as(draft, "hotspots");
}

/* Begins with module 1 and thread 1. */
static inline void draft_begin_with_process(struct draft *draft)
{
    draft_begin(draft);
    struct module module = {.path = "/usr/bin/shop", .build_id = {3, {0xab, 0x00, 0xef}}};
    recording_writer_add_module(draft->writer, &module);
    recording_writer_add_thread(draft->writer, &(struct thread){812, 815, "worker", "shop"});
}

static inline void draft_flush(struct draft *draft, uint64_t duration, bool last)
{
    struct run_progress progress = {.duration = duration, .lost_samples = last ? 7 : 0};
    draft_write_progress(draft, progress, last);
}

static inline void draft_deinit(struct draft *draft)
{
    recording_writer_destroy(draft->writer);
    fclose(draft->file);
    free(draft->bytes);
}

struct reading {
    struct sample_sink sink;
    ARRAY(struct sample) samples;
    struct recording recording;
};

static inline void reading_on_sample(struct sample_sink *sink, const struct sample *sample)
{
    array_push(&CONTAINER_OF(sink, struct reading, sink)->samples, *sample);
}

static inline struct error *read_path(const char *path, struct reading *reading)
{
    *reading = (struct reading){.sink = {.on_sample = reading_on_sample}};
    return recording_read(path, &reading->sink, &reading->recording);
}

static inline struct error *read_descriptor(int fd, struct reading *reading)
{
    AUTO_FREE char *path = heap_format("/proc/self/fd/%d", fd);
    return read_path(path, reading);
}

static inline struct error *read_bytes(const void *bytes, size_t size, struct reading *reading)
{
    AUTO_CLOSE int fd = memfd_create("recording", MFD_CLOEXEC);
    assert_int_equal(write(fd, bytes, size), size);
    return read_descriptor(fd, reading);
}

static inline void read_whole(const void *bytes, size_t size, struct reading *reading)
{
    assert_no_error(read_bytes(bytes, size, reading));
    if (reading->recording.damage)
        fail_msg("unexpected damage: %s", reading->recording.damage);
}

static inline void reading_deinit(struct reading *reading)
{
    array_deinit(&reading->samples);
    recording_deinit(&reading->recording);
}

static inline void assert_sample(const struct sample *found, struct sample expected)
{
    assert_memory_equal(found, &expected, offsetof(struct sample, wait));
}

static inline void assert_location(const struct location *found, struct location expected)
{
    assert_string_equal(found->function, expected.function);
    assert_string_equal(found->file, expected.file);
    assert_int_equal(found->line, expected.line);
    assert_string_equal(found->module ? found->module : "-",
                        expected.module ? expected.module : "-");
}

/* `frames` is leaf first, as the writer takes it. */
static inline void assert_stack(const struct recording *recording, uint32_t node,
                                const struct frame *frames, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        assert_in_range(node, 1, recording->stacks.count - 1);
        struct stack_node step = recording->stacks.items[node];
        const struct frame *frame = &recording->frames.items[step.frame].frame;
        assert_int_equal(frame->offset, frames[index].offset);
        assert_int_equal(frame->module, frames[index].module);
        assert_int_equal(frame->guessed, frames[index].guessed);
        node = step.parent;
    }
    assert_int_equal(node, 0);
}
