/* Names the .NET Framework's precompiled code. Its images ship without PDBs, so one is created for
 * each image in which a frame is looked up, on a thread of its own and one image at a time. */
#pragma once

#include "format/pe/pe_file.h"
#include "symbol/provider.h"
#include "symbol/search.h"

struct ngen_queue;

/* Its thread starts with the first image. */
struct ngen_queue *ngen_queue_create(void);

/* Until this call a provider answers UNNAMED_PENDING while it has no PDB. After it, it waits. */
void ngen_queue_finish(struct ngen_queue *queue);

/* Ends what still runs. Destroy the providers first. */
void ngen_queue_destroy(struct ngen_queue *queue);

/* As pe_symbols_create, which also serves any image that is not NGen's. One thread at a time may
 * look names up in a queue's providers. */
struct symbol_provider *ngen_symbols_create(struct ngen_queue *queue, const struct module *module,
                                            const struct pe_file *image,
                                            const struct symbol_search *search);
