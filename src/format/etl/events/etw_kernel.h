/* Reads the kernel's records of processes, threads and images. False means a malformed record. */
#pragma once

#include "format/etl/events/etw_facts.h"

bool etw_kernel_read_process(struct etw_facts *facts, const struct etw_record *record);
bool etw_kernel_read_thread(struct etw_facts *facts, const struct etw_record *record);
bool etw_kernel_read_image(struct etw_facts *facts, const struct etw_record *record);

/* The stamp and the PDB of an image, which merging puts just before the image's own record. */
bool etw_kernel_read_identity(struct etw_facts *facts, const struct etw_record *record);
