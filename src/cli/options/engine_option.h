/* The flag that names an engine. */
#pragma once

#include "capture/source.h"
#include "cli/options/options.h"

MUST_CHECK struct error *engine_option_read(const struct option_use *option,
                                            const struct engine **engine);
