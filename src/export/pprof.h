/* pprof's profile.proto, gzipped: what `go tool pprof` and continuous profilers read. */
#pragma once

#include "export/source.h"
#include "export/stream.h"
#include "recording/excerpt.h"

/* A zeroed stream gathers the whole profile in its buffer. */
MUST_CHECK struct error *pprof_write(const struct export_source *source,
                                     struct export_stream *stream);

/* The same for Pyroscope, of CPU samples. It builds no call tree, which would take hundreds of
 * bytes for each frame of each stack. A sample's only label is its process. */
MUST_CHECK struct error *pprof_write_excerpt(const struct recording *recording,
                                             struct time_range range, const excerpt_stacks *stacks,
                                             struct export_stream *stream);
