/* pprof's profile.proto, gzipped: what `go tool pprof` and continuous profilers read. */
#pragma once

#include "export/source.h"
#include "export/stream.h"
#include "recording/excerpt.h"

/* A profile of CPU samples for Pyroscope. It builds no call tree, which would take hundreds of
 * bytes for each frame of each stack. A sample's only label is its process. A zeroed stream gathers
 * the whole profile in its buffer. */
MUST_CHECK struct error *pprof_write_excerpt(const struct recording *recording,
                                             struct time_range range, const excerpt_stacks *stacks,
                                             struct export_stream *stream);
