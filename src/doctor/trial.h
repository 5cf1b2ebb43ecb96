/* A temporary recording, made to be checked and then removed. */
#pragma once

#include "collect/collect.h"
#include "doctor/checks.h"

struct trial {
    char *path;
    char *description;      /* of the target, or NULL if it was not found */
    struct checks warnings; /* as notes */
    struct error *error;    /* the collection's, or NULL */
    struct event_order order;
    bool has_started;
    bool was_interrupted;
};

/* A command is ended with it. Initialises `trial`, which needs trial_deinit even after an error. An
 * error says nothing of the engine or the target. No other thread may be running. */
MUST_CHECK struct error *trial_run(const struct target_request *request,
                                   struct collect_options options, struct trial *trial);

/* Removes the file. */
void trial_deinit(struct trial *trial);
