/* Opens an input that is read more than once, though it may come through a pipe. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "os/standard_input.h"

/* `path` may be "-". What comes through a pipe is copied to a scratch file whose path starts with
 * `scratch_stem`, and standard input can then be opened again. `how_to_move` leads the remedy for a
 * failed copy: "with -o, choose". The caller closes the stream, even after an error. */
MUST_CHECK struct error *seekable_input_open(const char *path, const char *scratch_stem,
                                             const char *how_to_move, FILE **file);

/* Reads up to `size` bytes at that offset. They replace those in `scratch`. */
struct cursor seekable_input_read(FILE *stream, uint64_t offset, size_t size,
                                  struct buffer *scratch);
