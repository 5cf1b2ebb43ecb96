#include "capture/perf/perf_sample.h"

#include "arch/linux/thread_regs.h"

void perf_sample_request(struct perf_event_attr *attributes, size_t stack_size)
{
    attributes->sample_type |=
        PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attributes->exclude_callchain_user = 1;
    attributes->sample_stack_user = (uint32_t)stack_size & ~7U;
    attributes->sample_regs_user = thread_regs_perf_mask();
}

static void decode_kernel_frames(struct cursor *body, struct event_stack *stack)
{
    uint64_t count = cursor_u64(body);
    if (count > body->left / sizeof(uint64_t)) {
        cursor_fail(body);
        return;
    }
    const uint64_t *frames = (const void *)cursor_bytes(body, count * sizeof(uint64_t));
    if (count > 1 && frames[0] == PERF_CONTEXT_KERNEL) {
        stack->kernel_frames = frames + 1;
        stack->kernel_frame_count = count - 1;
    }
}

static void decode_user_state(struct cursor *body, struct perf_sample *sample)
{
    uint64_t abi = cursor_u64(body);
    sample->is_switch_out = !body->left;
    if (abi == PERF_SAMPLE_REGS_ABI_NONE)
        return;
    struct registers *registers = &sample->registers;
    *registers = thread_regs_from_perf(body, abi == PERF_SAMPLE_REGS_ABI_32 ? 4 : 8);
    sample->is_switch_out = !body->left;
    if (sample->is_switch_out)
        return;

    uint64_t room = cursor_u64(body);
    const uint8_t *bytes = cursor_bytes(body, room);
    uint64_t copied = room ? cursor_u64(body) : 0;
    uint64_t pointer = registers->values[REGISTER_SP];
    sample->segment = (struct stack_segment){pointer, MIN(copied, room), bytes};
    sample->stack = stack_copy_over(&sample->segment, 1, copied == room ? pointer + room : 0);
    sample->event.stack.registers = registers;
    sample->event.stack.copy = &sample->stack;
}

static bool decode(const struct perf_record *record, bool is_counted, struct perf_sample *sample)
{
    struct cursor body = record->body;
    *sample = (struct perf_sample){.event = {.kind = EVENT_CPU_SAMPLE, .cpu = {0}}};
    sample->address = is_counted ? cursor_u64(&body) : 0;
    sample->event.pid = cursor_u32(&body);
    sample->event.tid = cursor_u32(&body);
    sample->event.time = record->time;
    cursor_u64(&body); /* the same, on the kernel's clock */
    sample->timer = cursor_u64(&body);
    sample->stream = cursor_u64(&body);
    sample->period = is_counted ? 0 : cursor_u64(&body);
    decode_kernel_frames(&body, &sample->event.stack);
    decode_user_state(&body, sample);
    return !body.failed;
}

bool perf_sample_decode(const struct perf_record *record, struct perf_sample *sample)
{
    return decode(record, false, sample);
}

void perf_sample_request_counted(struct perf_event_attr *attributes, size_t stack_size)
{
    perf_sample_request(attributes, attributes->precise_ip ? 0 : stack_size);
    /* Asked for its period, a software event gives a sample each time that it occurs. */
    attributes->sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD;
    attributes->sample_type |= PERF_SAMPLE_IP;
    attributes->exclude_callchain_kernel = attributes->precise_ip != 0;
}

bool perf_sample_decode_counted(const struct perf_record *record, struct perf_sample *sample)
{
    return decode(record, true, sample);
}

uint64_t perf_sample_counted_id(const struct perf_record *record)
{
    struct cursor body = record->body;
    cursor_bytes(&body, 3 * sizeof(uint64_t)); /* the address, the thread's ids and the time */
    return cursor_u64(&body);
}

void perf_sample_keep_address(struct perf_sample *sample)
{
    struct event_stack *stack = &sample->event.stack;
    bool is_in_kernel = sample->address >> 63;
    stack->cut = STACK_CUT_PRECISE;
    stack->kernel_frames = &sample->address;
    stack->kernel_frame_count = is_in_kernel;
    /* The kernel hides an address of its own from a user who may not see it. */
    if (is_in_kernel || !sample->address) {
        stack->registers = NULL;
        stack->copy = NULL;
        return;
    }
    sample->registers.values[REGISTER_IP] = sample->address;
    sample->segment.size = 0;
}
