/* Finds the binaries that a command will start with, so that their probes are in place before its
 * first instruction. */
#pragma once

#include "collect/calls/linux/images.h"

/* Opens the program, or a script's interpreter, and the libraries that its loader lists. What it
 * misses is found when it is mapped. */
void command_files_open(const char *command, struct call_images *images);
