/* Finds the code of a live process by asking the host, for an engine that reports no images. What
 * it finds becomes EVENT_IMAGE and EVENT_UNLOAD.
 *
 * It asks only about addresses that samples lead to, and always after the sample was taken. An
 * image that was there both before and after a sample is taken to have been there during it. */
#pragma once

#include "base/arena.h"
#include "model/event.h"
#include "process/address_space.h"
#include "track/windows/host.h"

enum {
    REGION_HEADER_BYTES = 4096,
};

enum region_kind {
    REGION_NOTHING, /* no code, or we cannot tell which */
    REGION_IMAGE,
    REGION_GENERATED,
};

/* Start from the first four. It borrows the host and the sink. */
struct region_query {
    struct windows_host *host;
    struct event_sink *sink;
    uint32_t pid;
    uint64_t since; /* older samples are those of an earlier process with that id */
    struct address_space images;
    struct address_space others;
    struct arena storage;
};

/* What was at the address at that time. `is_code` says that the thread was running there. */
enum region_kind region_query_find(struct region_query *query, uint64_t address, uint64_t time,
                                   bool is_code);

/* The headers of the image that is mapped there. `file` borrows `header`. */
bool region_query_read_header(const struct region_query *query, uint64_t base,
                              uint8_t header[REGION_HEADER_BYTES], struct pe_file *file);

void region_query_deinit(struct region_query *query);
