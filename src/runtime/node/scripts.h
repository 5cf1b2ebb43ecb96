/* Scripts: their names and their lines. Start from the first field, which it borrows. */
#pragma once

#include "runtime/node/isolates.h"

struct v8_script {
    int32_t id;
    size_t index; /* in its isolate's list, when it was last looked for */
    char *file;   /* "" if it has no name */
    char *module; /* its package, or else the last part of its name */
    int32_t first_line;
    ARRAY(uint32_t) line_starts; /* none if its source could not be read */
};

struct v8_scripts {
    struct v8_isolates *isolates;
    struct map known; /* by isolate and id */
    size_t size;      /* of all that they hold */
};

/* NULL unless it is alive or was read before. It lasts until deinit. */
struct v8_script *v8_scripts_find(struct v8_scripts *scripts, const struct v8_isolate *isolate,
                                  int32_t id);

/* The Script at present, or 0 if the collector has freed it. */
uint64_t v8_scripts_locate(struct v8_scripts *scripts, const struct v8_isolate *isolate,
                           struct v8_script *script);

/* 0 if it is unknown. */
uint32_t v8_script_line(const struct v8_script *script, int32_t character);

/* Leaves it empty and usable. */
void v8_scripts_deinit(struct v8_scripts *scripts);
