/* Joins the tables of several recordings. Equal entries become one, and only those that a sample
 * needs are taken, so memory follows the number of distinct stacks. Past the budget, new stacks
 * are cut as the writer cuts them. */
#pragma once

#include "base/buffer.h"
#include "base/intern.h"
#include "recording/reader.h"
#include "recording/stack_budget.h"

/* Set `merged` and zero the rest. That is the recording which it borrows and adds to. */
struct merged_tables {
    struct recording *merged;
    uint64_t cost; /* about the bytes of all this but the nodes */
    struct stack_budget budget;
    struct intern_table texts;
    ARRAY(const char *) copies; /* of those, in the merged recording's storage */
    struct intern_table modules;
    struct intern_table threads;
    struct intern_table frames;
    struct map branches;
    struct buffer key;
    ARRAY(uint32_t) path;
    /* The part at hand, and for each of its entries the merged number, or 0: */
    const struct recording *part;
    uint32_t *module_numbers;
    uint32_t *thread_numbers;
    uint32_t *frame_numbers;
    uint32_t *node_numbers;
    bool *is_refused; /* by node: the budget has no room for the path to it */
};

/* It borrows the part until the next call. */
void merged_tables_enter(struct merged_tables *tables, const struct recording *part);

/* Renumbers a sample of the part for the merged tables. False if it refers to what the part
 * lacks. */
bool merged_tables_translate(struct merged_tables *tables, struct sample *sample);

/* A copy that lasts as long as the merged recording. Equal texts give one pointer, and NULL gives
 * NULL. */
const char *merged_tables_text(struct merged_tables *tables, const char *text);

void merged_tables_deinit(struct merged_tables *tables);
