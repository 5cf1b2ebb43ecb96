/* The function of the `hot` finding, for the findings that name it too. */
#pragma once

#include "analysis/profile.h"

/* 0 if there is none. */
uint32_t hot_function_of(const struct profile *profile);
