/* The name that Linux keeps for a thread or a process, which is its `comm`. */
#pragma once

#include <string.h>

#include "base/utf8.h"

enum {
    TASK_NAME_LENGTH = 15, /* TASK_COMM_LEN less its NUL; the kernel cuts names to this */
};

struct task_name {
    char text[TASK_NAME_LENGTH + 1];
};

/* The name as we show it. The kernel cuts it anywhere, even inside a character, and a JVM gives the
 * kernel modified UTF-8. */
static inline struct task_name task_name_of(const char *name)
{
    struct task_name cut = {""};
    memcpy(cut.text, name, strnlen(name, TASK_NAME_LENGTH));
    utf8_cut(cut.text, TASK_NAME_LENGTH);
    utf8_from_modified(cut.text);
    return cut;
}
