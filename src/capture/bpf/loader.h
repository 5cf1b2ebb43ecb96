/* Configures the BPF program for one collection, and loads it into the kernel. */
#pragma once

#include "capture/bpf/bpf_rings.h"
#include "capture/source.h"
#include "sampler.skel.h"

/* The caller frees both results, even after an error, which says why and what to do. */
MUST_CHECK struct error *loader_load(const struct source_options *options, struct bpf_rings *rings,
                                     struct sampler_bpf **sampler);
