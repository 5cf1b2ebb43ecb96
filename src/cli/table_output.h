/* A command's --format flag, and printing one table in that format. */
#pragma once

#include "cli/options/options.h"
#include "report/table.h"

MUST_CHECK struct error *table_parse_format(const struct option_use *option,
                                            enum table_format *format);

/* Prints to standard output. JSON is an object with the rows under `key`. */
MUST_CHECK struct error *table_print(const struct table *table, enum table_format format,
                                     const char *key);
