/* Names frames on a thread of its own. Loading debug information can take seconds, during which the
 * engine's buffers must go on being drained. */
#pragma once

#include "collect/recording_output.h"
#include "symbol/provider.h"

struct symbolizer;

/* It borrows the output, and writes the names to it. */
MUST_CHECK struct error *symbolizer_create(struct recording_output *output,
                                           struct symbolizer **symbolizer);

/* Names all that is waiting first. Accepts NULL. */
void symbolizer_destroy(struct symbolizer *symbolizer);

/* From here on, only the symbolizer's thread may use the provider. It must last until the
 * symbolizer is done with the output's present file. */
void symbolizer_submit(struct symbolizer *symbolizer, uint32_t frame, uint64_t offset,
                       struct symbol_provider *symbols);

/* Whether no name is left to write to that file. With `gives_up`, the frames that their providers
 * still do not know stay pending for good. */
bool symbolizer_is_done_with(struct symbolizer *symbolizer, const struct recording_writer *writer,
                             bool gives_up);

/* Submits once more the frames whose providers answered UNNAMED_PENDING. */
void symbolizer_retry_pending(struct symbolizer *symbolizer);

/* Starts on what was submitted. Waking the thread for each frame would cost more than naming it. */
void symbolizer_wake(struct symbolizer *symbolizer);

/* Until this call the thread yields to the service as any other would. */
void symbolizer_raise_priority(struct symbolizer *symbolizer);

/* Returns whether all frames had been named before the time was up. */
bool symbolizer_wait(struct symbolizer *symbolizer, uint64_t timeout);
