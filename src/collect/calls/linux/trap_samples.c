#include "collect/calls/linux/trap_samples.h"

#include "arch/linux/breakpoint.h"
#include "format/elf/elf_code.h"

enum {
    /* In samples: the excess that is taken for noise, and how much a surplus charge may offset. */
    NOISE_SAMPLES = 3,
    MAX_SURPLUS_SAMPLES = 20,
};

bool trap_samples_is_past_probe(const struct probed_process *process,
                                const struct event_stack *stack)
{
    const struct registers *registers = stack->registers;
    if (!registers || !stack->kernel_frame_count)
        return false;
    uint64_t address = registers->values[REGISTER_IP] - breakpoint_trap_offset();
    const struct mapping *mapping = address_space_find(&process->code, address);
    const struct call_image *image = mapping ? mapping->owner : NULL;
    struct code_span code;
    if (!image || !map_get(&image->sites, address + mapping->bias, 0) ||
        !elf_code_around(image->file, address + mapping->bias, &code))
        return false;
    return !breakpoint_has_completed(&code.bytes[address + mapping->bias - code.start], registers,
                                     stack->copy ? &stack->copy->memory : NULL);
}

bool trap_samples_add(struct trap_samples *self, const struct probe_set *probe_set,
                      const struct probed_process *process, const struct event *event,
                      uint64_t weight, bool is_in_window)
{
    const struct event_stack *stack = &event->stack;
    uint64_t address = stack->registers ? stack->registers->values[REGISTER_IP] : 0;
    const struct mapping *mapping = address_space_find(&process->code, address);
    const struct call_image *image = mapping ? mapping->owner : NULL;
    uint64_t number = image ? map_get(&image->trap_addresses, address + mapping->bias, 0) : 0;
    if (!number--)
        return false;
    /* A tick that falls due at the end of a trap is taken in the function's own code. */
    const struct counted_function *function = &probe_set->functions.items[number];
    bool is_probed = !function->until || event->time < function->until || is_in_window;
    if (!is_probed && !stack->kernel_frame_count)
        return false;
    /* Where the single step leads to an unknown address, only the breakpoint's part is seen. */
    if (function->plan.is_stepped && !function->plan.resumes[0] && !function->plan.resumes[1])
        weight = weight * self->hit_cost.stepped / MAX(self->hit_cost.emulated, 1);
    self->excess[number] += (int64_t)weight;
    return true;
}

void trap_samples_charge(struct trap_samples *self, const struct placement *placement,
                         uint64_t period)
{
    for (uint32_t number = 0; number < placement->probe_set->functions.count; number++) {
        uint64_t charged = call_counter_cost(placement->counter, number);
        int64_t excess = self->excess[number] - (int64_t)(charged - self->charged[number]);
        int64_t extra = MAX(excess - (int64_t)(NOISE_SAMPLES * period), 0);
        call_counter_add_cost(placement->counter, number, (uint64_t)extra);
        self->charged[number] = charged + (uint64_t)extra;
        self->excess[number] = MAX(excess - extra, -(int64_t)(MAX_SURPLUS_SAMPLES * period));
    }
}
