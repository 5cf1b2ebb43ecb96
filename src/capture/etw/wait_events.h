/* What a session needs for the analysis of waits. */
#pragma once

#include "capture/etw/kernel_session.h"
#include "format/etl/events/etw_decoder.h"

/* Asks for switches, wakeups, and the events of disks and files. */
void etw_wait_events_request(struct etw_kernel_request *request);

/* Gives the decoder each device's drive letter, which a merged trace file would hold. */
void etw_wait_events_name_drives(struct etw_decoder *decoder);
