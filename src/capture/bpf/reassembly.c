#include "capture/bpf/reassembly.h"

#include "arch/linux/thread_regs.h"

/* Skips the records of other CPUs, and of programs that interrupted this one. */
static const struct record_piece *next_piece(struct ring_reader *reader,
                                             const struct record_prefix *header)
{
    struct ring_record record;
    while (ring_reader_peek(reader, &record)) {
        ring_reader_skip(reader, &record);
        const struct record_piece *piece = (const void *)record.prefix;
        if (piece && record_is_piece(&piece->prefix) && piece->prefix.time == header->time &&
            piece->prefix.cpu == header->cpu && record.size >= sizeof(*piece) &&
            piece->prefix.size <= record.size - sizeof(*piece))
            return piece;
    }
    return NULL;
}

static struct event_stack gather_pieces(struct reassembly *reassembly,
                                        const struct record_sample *sample, struct ring_reader rest)
{
    struct event_stack stack = {.copy = &reassembly->stack};
    reassembly->segments.count = reassembly->items.size = 0;
    const struct record_piece *piece;
    for (uint32_t left = sample->piece_count; left && (piece = next_piece(&rest, &sample->prefix));
         left--) {
        if (piece->prefix.kind == RECORD_KERNEL_FRAMES) {
            stack.kernel_frames = (const void *)piece->bytes;
            stack.kernel_frame_count = piece->prefix.size / sizeof(uint64_t);
        } else if (piece->prefix.kind == RECORD_COPIED_ITEMS) {
            buffer_append(&reassembly->items, piece->bytes, piece->prefix.size);
        } else if (piece->prefix.size) {
            array_push(&reassembly->segments,
                       (struct stack_segment){piece->address, piece->prefix.size, piece->bytes});
        }
    }
    stack.copied = cursor_over(reassembly->items.bytes, reassembly->items.size);
    reassembly->stack =
        stack_copy_over(reassembly->segments.items, reassembly->segments.count, sample->cut_at);
    return stack;
}

/* Whether the thread has missed ticks since its last one, and has not blocked. */
static bool follows_preemption(struct reassembly *reassembly, const struct record_sample *sample)
{
    struct last_tick *slot = &reassembly->last_ticks[sample->tid % REASSEMBLY_THREAD_SLOTS];
    struct last_tick last = *slot;
    *slot = (struct last_tick){sample->prefix.time, sample->tid, sample->blocks};
    return last.tid == sample->tid && last.blocks == sample->blocks &&
           slot->time > last.time + sample->weight + sample->weight / 4;
}

struct event *reassemble(struct reassembly *reassembly, const struct record_sample *sample,
                         struct ring_reader rest)
{
    enum record_purpose purpose = sample->purpose;
    reassembly->registers = thread_regs_from_saved(&sample->registers, sample->word_size);
    struct event *event = &reassembly->event;
    *event = (struct event){
        .time = sample->prefix.time + reassembly->clock_offset,
        .pid = purpose == PURPOSE_INTERRUPT ? 0 : sample->pid,
        .tid = sample->tid,
        .thread_name = memchr(sample->name, 0, sizeof(sample->name)) ? sample->name : NULL,
        .stack = gather_pieces(reassembly, sample, rest),
    };
    event->stack.registers = sample->word_size ? &reassembly->registers : NULL;
    event->stack.base = sample->stack_base;
    event->stack.cut = purpose == PURPOSE_RATE_LIMITED_WAKER ? STACK_CUT_NO_STACK : STACK_WHOLE;
    if (sample->wakeup) {
        event->kind = EVENT_WAKEUP;
        event->wakeup = (struct wakeup_event){sample->wakeup, purpose == PURPOSE_OUTSIDE_WAKER};
    } else {
        event->kind = purpose == PURPOSE_SWITCH_TIME ? EVENT_SWITCH_COST : EVENT_CPU_SAMPLE;
        event->cpu = (struct cpu_event){.weight = sample->weight};
        event->cpu.follows_preemption =
            purpose == PURPOSE_TICK && follows_preemption(reassembly, sample);
    }
    return event;
}

void reassembly_deinit(struct reassembly *reassembly)
{
    array_deinit(&reassembly->segments);
    buffer_deinit(&reassembly->items);
}
