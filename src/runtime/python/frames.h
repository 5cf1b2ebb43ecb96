/* The plan that copies a thread's Python frames, and the reader of what it gives.
 *
 * A code object can be freed before it is read, and another put in its place. So the plan also
 * takes each one's fingerprint: its members from the first line to the line table. From 3.12 those
 * include a serial number. Before, the allocator can give all of them the same values again, so the
 * fingerprint also covers the text of the name and of the file. */
#pragma once

#include "base/array.h"
#include "model/copied_items.h"
#include "runtime/python/layout.h"

struct python_frame {
    uint64_t address;
    uint64_t code;
    uint64_t fingerprint;
    /* From 3.11 an address, and before that an offset in bytes. It may lie before the first. */
    uint64_t instruction;
    uint32_t copy;     /* as in python_offsets.frame_copy */
    bool is_entry;     /* as in struct interpreted_frame */
    bool is_on_stack;  /* the interpreter's own entry frame, which is a variable of its loop */
    bool is_outermost; /* of those of one interpreter */
};

typedef ARRAY(struct python_frame) python_frames;

/* Only then does a fingerprint hold in another process: a fork repeats the serial numbers. */
static inline bool python_fingerprints_have_texts(const struct python_layout *layout)
{
    return layout->minor < 12;
}

void python_frames_plan(const struct python_layout *layout, struct copy_plan *plan);

/* Gives the frames, leaf first. False if the outer ones are missing. */
bool python_frames_read(const struct python_layout *layout, struct copied_items items,
                        python_frames *frames);

/* The address of the GIL if the thread held it, and otherwise 0. */
uint64_t python_frames_held_gil(struct copied_items items);

/* What a code object's fingerprint is made of. The strings are as they are stored. */
struct code_contents {
    struct cursor object; /* from its start */
    struct cursor name;
    struct cursor file;
};

uint64_t python_fingerprint(const struct python_layout *layout, const struct code_contents *code);
