/* Finds the code of a live process by asking Windows, for an engine that reports no images.
 *
 * It looks only at addresses that samples lead to, and always after the sample was taken. An image
 * that was there both before and after a sample is taken to have been there during it. */
#pragma once

#include "base/arena.h"
#include "collect/locator.h"
#include "format/pe/pe_file.h"
#include "process/address_space.h"
#include "process/windows/remote.h"

enum {
    REGION_HEADER_BYTES = 4096,
};

enum region_kind {
    REGION_NOTHING, /* no code, or we cannot tell which */
    REGION_IMAGE,
    REGION_GENERATED,
};

/* Start from the first two, which it borrows. */
struct region_query {
    const struct remote *remote;
    struct locator *machine; /* is told of each image that comes or goes */
    struct address_space images;
    struct address_space others;
    struct arena storage;
};

/* What was at the address at that time. `is_code` says that the thread was running there. */
enum region_kind region_query_find(struct region_query *query, uint64_t address, uint64_t time,
                                   bool is_code);

/* The headers of the image that is mapped there. `file` borrows `header`. */
bool region_query_read_header(const struct remote *remote, uint64_t base,
                              uint8_t header[REGION_HEADER_BYTES], struct pe_file *file);

void region_query_deinit(struct region_query *query);
