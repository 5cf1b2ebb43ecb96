/* What the agent could not write and has yet to state in a recording, for the next agent. It is the
 * name of an empty file, loss-NANOSECONDS-SAMPLES, since a full disk still allows a rename. */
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
