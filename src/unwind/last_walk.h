/* Lets a walk stop where it joins the same thread's last walk.
 *
 * A step depends on the code, on some registers and on some words of the stack. If a walk comes to
 * a frame of the last one with those registers unchanged, and every word that the steps from there
 * on depended on is unchanged too, the callers are the same. An equal return address alone would
 * prove nothing. It is up to the user to see that the code is unchanged. */
#pragma once

#include "arch/rule.h"
#include "base/array.h"
#include "unwind/unwind.h"

struct stack_word {
    uint64_t address;
    uint64_t value;
};

/* A frame, and what the steps from it to the root depend on. */
struct kept_frame {
    uint64_t pointer;    /* its stack pointer */
    uint32_t live;       /* the other registers, as REGISTER_BITs */
    uint32_t arrival;    /* which registers are known, and how the walk came here */
    uint32_t values_end; /* where its live registers end in `values`, and its words in `words` */
    uint32_t words_end;
};

/* The outer frames of a thread's last walk, root first. A zeroed one is empty. */
struct last_walk {
    ARRAY(struct kept_frame) frames;
    ARRAY(uint64_t) values;
    ARRAY(struct stack_word) words;
    enum stack_end end;
};

/* The bytes that it holds. */
size_t last_walk_size(const struct last_walk *last);

/* Keeps that many of its frames, which is at most all. */
void last_walk_truncate(struct last_walk *last, size_t count);

void last_walk_deinit(struct last_walk *last);

/* One step of the walk at hand. */
struct logged_step {
    struct registers registers; /* before it */
    uint32_t arrival;
    uint32_t words_start;
    const struct rule *plain_rule; /* if it applied that, and read nothing else */
};

/* Follows one walk at a time. A zeroed one is ready. Only unwind.c calls what follows. */
struct walk_log {
    struct target_memory memory; /* logs what is read */
    struct target_memory *stack;
    struct last_walk *last;
    size_t unchanged; /* how many of its frames are above the walk, with their words unchanged */
    uint8_t word_size;
    ARRAY(struct logged_step) steps; /* since the last that cannot be repeated */
    ARRAY(struct stack_word) words;
    bool is_unrepeatable; /* the step at hand */
};

/* Checks the last walk's words, and has the walk read through the log. */
void walk_log_begin(struct walk_log *log, struct last_walk *last, struct walk *walk);

/* How many outer frames follow from where the walk stands, with that frame. 0 if that is unknown.
 */
size_t walk_log_join(struct walk_log *log, const struct walk *walk);

void walk_log_before_step(struct walk_log *log, const struct walk *walk);

/* Call it once all is read that the step, or the end of the walk, depends on. A step is repeatable
 * if the same state and the same words are sure to give the same result. */
void walk_log_after_step(struct walk_log *log, const struct rule *plain_rule, bool is_repeatable);

/* Makes this walk the last one. */
void walk_log_keep(struct walk_log *log, const struct walk *walk, struct unwound result,
                   bool was_rejected);

void walk_log_deinit(struct walk_log *log);
