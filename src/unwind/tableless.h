/* Walkers for code of which we have neither a table nor the bytes. */
#pragma once

#include "unwind/unwind.h"

/* For generated code that cannot be read: follows the frame pointer, which most JITs keep. */
struct frame_walker *tableless_frame_pointer_walker(void);

/* For a binary that could not be opened: ends every walk. */
struct frame_walker *tableless_missing_file_walker(void);
