/* Judges the return addresses that no call pushed: the word that a library puts at the base of a
 * fiber's stack, and the address at which a switch starts a new fiber. */
#pragma once

#include "unwind/unwind.h"

/* Why a walk ends, whose step was rejected `count` frames after an interrupted one. */
enum stack_end stack_end_after_rejection(const struct walk *walk, size_t count);

/* Whether the walk, which has left a switch, stands in a frame that a call had suspended. */
bool stack_end_is_suspended_frame(const struct walk *walk);
