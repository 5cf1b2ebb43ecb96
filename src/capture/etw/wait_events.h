/* What a session needs for the analysis of waits. */
#pragma once

#include "capture/etw/kernel_session.h"
#include "format/etl/events/etw_decoder.h"

/* Asks for switches, wakeups, and the events of disks and files. */
void etw_wait_events_request(struct etw_kernel_request *request);

/* Tells the decoder which device has which letter, as merging tells a trace. */
void etw_wait_events_name_drives(struct etw_decoder *decoder);
