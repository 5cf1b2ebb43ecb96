#include "recording/name_record.h"

static void put_location_modules(struct encoder *encoder, const struct location *locations,
                                 uint32_t count)
{
    while (count && !locations[count - 1].module)
        count--;
    CLEANUP(buffer_deinit) struct buffer numbers = {0};
    for (uint32_t index = 0; index < count; index++)
        buffer_append_uleb128(&numbers, encoder_add_string(encoder, locations[index].module));
    struct section *section = &encoder->sections[SECTION_NAMES];
    section_put_bytes_attribute(section, ATTRIBUTE_NAME_MODULES, numbers.bytes, numbers.size);
}

uint32_t name_record_locations(const struct frame_name *name)
{
    uint32_t count = name->count;
    for (uint32_t index = 0; name->shared && index < name->shared->count; index++)
        count = MAX(count, name->shared->functions[index].count);
    return MIN(count, FRAME_MAX_LOCATIONS);
}

/* Each function keeps its outermost `room` locations. Returns the cost in a reader's tables. */
static uint64_t put_shared_code(struct encoder *encoder, const struct shared_code *shared,
                                uint32_t room)
{
    CLEANUP(buffer_deinit) struct buffer numbers = {0};
    uint64_t cost = 0;
    buffer_append_uleb128(&numbers, shared->total);
    buffer_append_uleb128(&numbers, shared->count);
    for (uint32_t index = 0; index < shared->count; index++) {
        const struct frame_name *name = &shared->functions[index];
        uint32_t count = MIN(name->count, room);
        buffer_append_uleb128(&numbers, encoder_add_string(encoder, name->callee));
        buffer_append_uleb128(&numbers, count);
        for (uint32_t at = name->count - count; at < name->count; at++) {
            const struct location *location = &name->locations[at];
            buffer_append_uleb128(&numbers, encoder_add_string(encoder, location->function));
            buffer_append_uleb128(&numbers, encoder_add_string(encoder, location->file));
            buffer_append_uleb128(&numbers, location->line);
        }
        cost += COST_FRAME + (uint64_t)count * COST_LOCATION;
    }
    struct section *section = &encoder->sections[SECTION_NAMES];
    section_put_bytes_attribute(section, ATTRIBUTE_NAME_SHARED, numbers.bytes, numbers.size);
    return cost;
}

void name_record_put(struct encoder *encoder, uint32_t number, const uint64_t *offset,
                     const struct frame_name *name, uint32_t room)
{
    uint32_t count = MIN(name->count, room);
    struct section *section = &encoder->sections[SECTION_NAMES];
    section_put_delta(section, number);
    section_put(section, offset ? *offset - name->start : 0);
    section_put(section, count);
    for (uint32_t index = name->count - count; index < name->count; index++) {
        const struct location *location = &name->locations[index];
        encoder_put_string(encoder, section, location->function);
        encoder_put_string(encoder, section, location->file);
        section_put(section, location->line);
    }
    section_put_attribute(section, ATTRIBUTE_NAME_CAUSE, name->cause, UNNAMED_PENDING);
    section_put_attribute(section, ATTRIBUTE_NAME_KIND, name->kind, CODE_PLAIN);
    section_put_attribute(section, ATTRIBUTE_NAME_HAS_DEBUG_FILE, name->has_debug_file, false);
    if (count)
        put_location_modules(encoder, &name->locations[name->count - count], count);
    if (!offset) {
        section_put(section, ATTRIBUTE_NAME_START);
        section_put(section, name->start);
    }
    section_put_attribute(section, ATTRIBUTE_NAME_CALLEE, encoder_add_string(encoder, name->callee),
                          0);
    uint64_t cost = name->shared ? put_shared_code(encoder, name->shared, room) : 0;
    encoder_end_attributes(encoder, section, cost + (uint64_t)count * COST_LOCATION);
}
