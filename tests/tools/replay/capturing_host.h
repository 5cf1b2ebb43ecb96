/* A host that passes each question on to a live one, and writes the answer to a capture. */
#pragma once

#include <stdio.h>

#include "process/host.h"

/* It takes over both. Destroying it closes the capture. */
struct host *capturing_host_create(struct host *live, FILE *capture);
