/* The processes that could be profiled, with the facts that help to choose one. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "process/signature.h"

/* It owns its strings. One that we may not know, or that does not apply, is NULL. */
struct inventory_entry {
    uint32_t pid;
    char *name;
    char *account;
    unsigned bits;       /* 0 if unknown */
    const char *runtime; /* a constant, such as "native" or "java" */
    char *service;
    char *command;
    uint32_t session;
    char *pool; /* of an IIS worker */
};

/* Whether processes here have sessions and pools. */
extern const bool inventory_has_windows_facts;

struct inventory {
    ARRAY(struct inventory_entry) entries;
    size_t refused; /* how many of them we may not attach to */
};

/* Initialises the inventory, which needs inventory_deinit even after an error. */
MUST_CHECK struct error *inventory_take(struct inventory *inventory,
                                        const signature_list *signatures);
void inventory_deinit(struct inventory *inventory);
