/* Encodes the record that names a frame, with its inlined calls and the functions that share it. */
#pragma once

#include "model/frame.h"
#include "recording/encoder.h"

/* The most locations that the frame can have in a report. */
uint32_t name_record_locations(const struct frame_name *name);

/* Keeps the outermost `room` locations. `offset` is the frame's, or NULL if that is not at hand. */
void name_record_put(struct encoder *encoder, uint32_t number, const uint64_t *offset,
                     const struct frame_name *name, uint32_t room);
