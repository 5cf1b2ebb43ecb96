/* The frame walker for the generated code of one Linux process, where no runtime knows its frames.
 * It reads the instructions from the process, and otherwise follows the frame pointer. */
#pragma once

#include "process/live.h"
#include "unwind/unwind.h"

/* Borrows the process for its whole life. */
struct frame_walker *generated_walker_create(struct live_process *process);

/* Call it between batches of samples. The code may have changed since it was read. */
void generated_walker_poll(struct frame_walker *walker);
