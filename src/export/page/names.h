/* The page's strings, threads, modules, functions and stacks. Each is added when a sample first
 * needs it, so a page tells nothing of what a filter left out. It borrows the profile. */
#pragma once

#include "analysis/profile.h"
#include "base/json.h"
#include "export/page/table.h"

/* The flags of a node. A label or an inlined call has none. */
enum {
    PAGE_NODE_IS_FRAME = 1,
    PAGE_NODE_IS_GUESSED = 2,
    PAGE_NODE_IS_UNNAMED = 4,
    PAGE_NODE_CAUSE_SHIFT = 3, /* the bits from here on are the enum unnamed_cause */
};

/* A module's kind of code, which is an index into the judgements' "codeKinds". */
enum {
    PAGE_CODE_LABEL,
    PAGE_CODE_USER,
    PAGE_CODE_SYSTEM,
    PAGE_CODE_KERNEL,
    PAGE_CODE_GENERATED, /* plus the runtime's number */
};

/* A source file that some frame lies in, and the first function seen in it. */
struct page_file {
    uint32_t name; /* among the strings */
    const struct function *function;
};

struct page_names {
    const struct profile *profile;
    ARRAY(struct page_file) files;
    struct intern_table strings;
    struct intern_table known_places;
    struct map known_files;
    /* The page's numbers by the recording's or the catalog's, or 0 for none yet: */
    uint32_t *thread_numbers;
    uint32_t *module_numbers;
    uint32_t *function_numbers;
    uint32_t *node_numbers[2]; /* of whole stacks, and of cut ones */
    struct page_table threads, modules, functions, places, nodes;
};

void page_names_init(struct page_names *names, const struct profile *profile);

/* Each gives the page's number. Row 0 of every table is blank. */
uint32_t page_string(struct page_names *names, const char *text);
uint32_t page_thread(struct page_names *names, uint32_t thread);
uint32_t page_function(struct page_names *names, uint32_t function);

/* The page has a node for each inlined call too, and hangs cut stacks from a [truncated] one. */
uint32_t page_stack(struct page_names *names, uint32_t stack, enum stack_end end);

/* Writes all, and frees it. */
void page_names_finish(struct page_names *names, struct json *json, struct buffer *tables);
