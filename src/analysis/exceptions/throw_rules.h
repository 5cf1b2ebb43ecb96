/* Knows the functions that throw, unwind and catch: those of C++ and of Windows, and those that
 * each runtime's descriptor lists. */
#pragma once

#include "analysis/catalog.h"
#include "model/throw_rule.h"

/* NULL for any other function. */
const struct throw_rule *throw_rule_for(const struct function *function);

/* The rule for the module's unnamed functions that are seen to lead to such code, or NULL. */
const struct throw_rule *throw_rule_for_unnamed(const struct catalog_module *module);
