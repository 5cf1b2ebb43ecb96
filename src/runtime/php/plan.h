/* The copy plan for PHP. It copies each frame, and all that the frame's name and line depend on
 * unless that lies in opcache, since the rest is freed at the end of the request at the latest.
 *
 * Its items are:
 *
 *     [STAMP] TOP [OPLINE [OP]] { FRAME code | FRAME { DELEGATOR code } }
 *     code: [FUNCTION [NAME] [CLASS [CLASS_NAME]] [FILE]] [OP]
 *
 * A function, a class or a file is left out too if it is the last one that was copied. In a process
 * with one request and no opcache, a function that is never freed has only its FUNCTION. */
#pragma once

#include "model/copy_plan.h"
#include "runtime/php/engine.h"
#include "runtime/php/opcache.h"

enum php_tag {
    PHP_TAG_STAMP = 1,
    PHP_TAG_TOP,    /* the address of the innermost frame */
    PHP_TAG_OPLINE, /* the register, if it can be that frame's */
    PHP_TAG_FRAME,
    /* The frame of a generator that waits in `yield from`. These take the place of one frame
     * without a function, and the outermost comes first. */
    PHP_TAG_DELEGATOR,
    PHP_TAG_FUNCTION,
    PHP_TAG_NAME,
    PHP_TAG_CLASS, /* only the address of its name */
    PHP_TAG_CLASS_NAME,
    PHP_TAG_FILE,
    PHP_TAG_OP,
};

static inline bool php_plan_skips_lasting_code(const struct php_engine *engine,
                                               const struct opcache *opcache)
{
    return engine->has_one_request && !opcache->start;
}

void php_plan_write(struct copy_plan *plan, const struct php_engine *engine,
                    const struct opcache *opcache);
