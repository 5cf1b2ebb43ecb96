/* For the targets whose input lists generated code, which their seeds put in one place. */
#pragma once

#include "fuzz.h"
#include "runtime/perfmap/listing.h"

enum {
    CODE_START = 0x10000,
    CODE_SIZE = 0x2000,
};

static inline void fuzz_ask_for_names(struct jit_map *names, uint64_t time)
{
    for (uint64_t address = CODE_START; address < CODE_START + CODE_SIZE; address += 0x130) {
        struct frame_name name;
        jit_symbols_look_up(names->symbols, jit_map_token(names, address, address, time), &name);
        fuzz_check_name(&name);
    }
}

/* The file grows in two steps. */
static inline void fuzz_listing(void (*read)(struct listing *listing, struct cursor *bytes),
                                const uint8_t *data, size_t size)
{
    struct jit_map names = {.symbols = jit_symbols_create()};
    struct listing listing = {.names = &names};
    struct cursor bytes = cursor_over(data, size / 2);
    for (uint64_t time = 1000; time <= 2000; time += 1000) {
        listing.earliest = listing.latest;
        listing.latest = time;
        read(&listing, &bytes);
        fuzz_ask_for_names(&names, time);
        jit_map_resolve(&names, time == 2000);
        jit_map_sweep(&names, &(struct address_space){0});
        bytes.left += size - size / 2;
    }
    jit_map_deinit(&names);
    jit_symbols_destroy(names.symbols);
}
