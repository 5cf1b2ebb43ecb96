#include "capture/bpf/reassembly.h"

#include "arch/linux/thread_regs.h"
#include "base/cursor.h"

/* The pieces of the sample that one lane of one CPU is sending. */
struct reassembly_cpu {
    uint64_t time;
    struct buffer bytes;
    ARRAY(struct stack_segment) segments;
    uint64_t kernel_frames[RECORD_MAX_KERNEL_FRAMES];
    size_t kernel_frame_count;
};

static struct reassembly_cpu *cpu_for(struct reassembly *reassembly,
                                      const struct record_prefix *prefix)
{
    size_t lane = (size_t)prefix->cpu * RECORD_LANES + prefix->time % RECORD_LANES;
    while (reassembly->cpus.count <= lane)
        array_push(&reassembly->cpus, (struct reassembly_cpu){0});
    struct reassembly_cpu *cpu = &reassembly->cpus.items[lane];
    /* This also drops the pieces of a sample whose rest did not fit in the ring. */
    if (cpu->time != prefix->time) {
        cpu->time = prefix->time;
        cpu->bytes.size = 0;
        cpu->segments.count = 0;
        cpu->kernel_frame_count = 0;
    }
    return cpu;
}

static void add_stack_piece(struct reassembly_cpu *cpu, const struct record_piece *piece)
{
    struct stack_segment *last =
        cpu->segments.count ? &cpu->segments.items[cpu->segments.count - 1] : NULL;
    if (last && last->address + last->size == piece->address)
        last->size += piece->prefix.size;
    else
        array_push(&cpu->segments,
                   (struct stack_segment){piece->address, piece->prefix.size, NULL});
    buffer_append(&cpu->bytes, piece->bytes, piece->prefix.size);
}

struct stack_copy reassembly_stack(const struct buffer *bytes, struct stack_segment *segments,
                                   size_t count, uint64_t cut_at)
{
    for (size_t index = 0, offset = 0; index < count; offset += segments[index++].size)
        segments[index].bytes = bytes->bytes + offset;
    return stack_copy_over(segments, count, cut_at);
}

static const struct event *complete(struct reassembly *reassembly, struct reassembly_cpu *cpu,
                                    const struct record_sample *sample)
{
    enum record_purpose purpose = reassembly->purpose = (enum record_purpose)sample->purpose;
    reassembly->stack =
        reassembly_stack(&cpu->bytes, cpu->segments.items, cpu->segments.count, sample->cut_at);
    reassembly->registers = thread_regs_from_saved(&sample->registers, (uint8_t)sample->word_size);
    struct event *event = &reassembly->event;
    *event = (struct event){
        .time = sample->prefix.time + reassembly->clock_offset,
        .pid = purpose == PURPOSE_INTERRUPT ? 0 : sample->pid,
        .tid = sample->tid,
        .thread_name = memchr(sample->name, 0, sizeof(sample->name)) ? sample->name : NULL,
        .stack.kernel_frames = cpu->kernel_frames,
        .stack.kernel_frame_count = cpu->kernel_frame_count,
        .stack.registers = sample->word_size ? &reassembly->registers : NULL,
        .stack.copy = &reassembly->stack,
        .stack.base = sample->stack_base,
        .stack.cut = purpose == PURPOSE_RATE_LIMITED_WAKER ? STACK_CUT_NO_STACK : STACK_WHOLE,
    };
    if (sample->wakeup) {
        event->kind = EVENT_WAKEUP;
        event->wakeup = (struct wakeup_event){sample->wakeup, purpose == PURPOSE_OUTSIDE_WAKER};
    } else {
        event->kind = purpose == PURPOSE_SWITCH_TIME ? EVENT_SWITCH_COST : EVENT_CPU_SAMPLE;
        event->cpu = (struct cpu_event){.weight = sample->weight};
    }
    return event;
}

const struct event *reassembly_add(struct reassembly *reassembly, const void *record, size_t size)
{
    const struct record_piece *piece = record;
    if (size < sizeof(*piece) || piece->prefix.size > size - sizeof(*piece))
        return NULL;
    struct reassembly_cpu *cpu = cpu_for(reassembly, &piece->prefix);
    if (piece->prefix.kind == RECORD_SAMPLE && size >= sizeof(struct record_sample))
        return complete(reassembly, cpu, record);
    if (piece->prefix.kind == RECORD_STACK_PIECE && piece->prefix.size) {
        add_stack_piece(cpu, piece);
    } else if (piece->prefix.kind == RECORD_KERNEL_FRAMES) {
        size_t bytes = MIN(piece->prefix.size, sizeof(cpu->kernel_frames));
        memcpy(cpu->kernel_frames, piece->bytes, bytes);
        cpu->kernel_frame_count = bytes / sizeof(uint64_t);
    }
    return NULL;
}

void reassembly_deinit(struct reassembly *reassembly)
{
    array_each (cpu, &reassembly->cpus) {
        buffer_deinit(&cpu->bytes);
        array_deinit(&cpu->segments);
    }
    array_deinit(&reassembly->cpus);
}
