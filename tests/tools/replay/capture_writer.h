/* Appends records to a capture. Any thread may do so. A failure ends the program. */
#pragma once

#include <stdio.h>

#include "capture_file.h"

/* Creates a file that only its owner can read. */
FILE *capture_create(const char *path);
void capture_close(FILE *capture);

/* Starts a record in an empty buffer. */
struct codec capture_begin(struct buffer *record, const char *tag);

/* Writes the record, and frees it. */
void capture_end(FILE *capture, struct buffer *record);

PRINTF_LIKE(3, 4)
void capture_answer(FILE *capture, struct answer answer, const char *question, ...);
