/* Finds the MethodDesc of precompiled code, in the table where the runtime enters each method of a
 * ReadyToRun image before it first runs. */
#pragma once

#include "runtime/dotnet/precompiled.h"

/* The address of the pointer to the image's table, or 0. */
uint64_t entry_points_locate(struct live_process *process, const struct precompiled_image *image);

/* The method whose body or handler is that function of the image, or 0. */
uint64_t entry_points_method(struct live_process *process, const struct precompiled_image *image,
                             uint32_t function);
