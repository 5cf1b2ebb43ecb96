/* The time and the samples that the agent could not write, kept until a recording reports them,
 * even across a restart. They are stored in the name of an empty file, loss-NANOSECONDS-SAMPLES,
 * since a full disk still allows a rename. */
#pragma once

#include "collect/collect.h"

struct loss_note {
    char *folder;
    struct collect_loss loss;
};

/* Reads the note in an agent's folder, or makes one. */
void loss_note_init(struct loss_note *note, const char *agent_folder);
void loss_note_save(struct loss_note *note, struct collect_loss loss);

/* Accepts a zeroed one. */
void loss_note_deinit(struct loss_note *note);
