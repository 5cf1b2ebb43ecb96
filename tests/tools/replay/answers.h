/* What a replayed host knows at the present point of a capture. It borrows the capture's bytes. A
 * zeroed one knows nothing. */
#pragma once

#include "base/intern.h"
#include "capture_file.h"

struct answers {
    struct intern_table questions;
    ARRAY(struct answer_queue) queues; /* question number 1 is at index 0 */
    ARRAY(struct stated_bytes) stated; /* memory and files, oldest first */
    uint64_t input_count;              /* the caller counts each input that it has replayed */
    /* End the program at a question that the live collection did not ask for the same input. */
    bool is_strict;
};

/* Takes the fields of a record. False if its tag is not "answer", "memory" or "file". */
bool answers_read(struct answers *answers, const char *tag, struct codec *codec);

/* The next answer to the question, or the last once more. False if it never had one; `answer` is
 * then a failure with ESRCH. */
PRINTF_LIKE(3, 4)
bool answers_take(struct answers *answers, struct answer *answer, const char *question, ...);

/* The newest that was stated, from the address on. The cursor has failed if there is none. */
struct cursor answers_memory(const struct answers *answers, uint32_t pid, uint64_t address);
struct cursor answers_file(const struct answers *answers, uint32_t pid, const char *path);

void answers_deinit(struct answers *answers);
