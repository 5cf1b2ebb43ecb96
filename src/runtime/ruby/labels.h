/* Spells the function and the file of a frame as that version's backtraces do. */
#pragma once

#include "base/buffer.h"
#include "runtime/ruby/frames.h"
#include "runtime/ruby/lines.h"
#include "runtime/ruby/symbols.h"

/* The parts of one name. */
struct ruby_label {
    struct ruby_text label; /* such as "block in total" */
    struct ruby_text path;  /* "" for a method written in C */
    struct ruby_text owner; /* "" if backtraces name none */
    bool is_singleton;
    /* Backtraces give it the file and the line of its caller. */
    bool is_like_c;
    struct ruby_lines lines;
};

/* From the texts that came with the frame. False if they are incomplete. */
bool ruby_label_take(struct ruby_label *label, const struct ruby_heap *heap,
                     struct ruby_symbols *symbols, const struct ruby_frame *frame,
                     const struct ruby_texts *texts);

/* From the process, for a frame of an old method. False unless that is still in place. */
bool ruby_label_read(struct ruby_label *label, const struct ruby_heap *heap,
                     struct ruby_symbols *symbols, const struct ruby_frame *frame);

/* Appends the function, such as "block in Cart#total". */
void ruby_label_spell(const struct ruby_label *label, const struct ruby_layout *layout,
                      struct buffer *function);

/* The module for reports, which is the path or a constant. NULL for the VM's own code. */
const char *ruby_module_of(const char *path);
