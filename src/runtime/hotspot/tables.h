/* Reads VMStructs, the tables in which HotSpot describes its own structs, types and constants. */
#pragma once

#include "base/intern.h"
#include "process/live.h"

struct vm_field {
    uint64_t value; /* an offset, a static field's address, a type's size or a constant */
    uint8_t size;   /* of the field, if it is a number or a pointer; 0 if there is no such entry */
};

struct vm_tables {
    struct intern_table keys;
    ARRAY(struct vm_field) entries;
};

/* The tables stay empty if the library has not filled them in yet. The error is the cause and the
 * remedy. Call deinit after it too. */
MUST_CHECK struct error *vm_tables_read(struct vm_tables *tables, struct live_process *process,
                                        const char *library);
void vm_tables_deinit(struct vm_tables *tables);

/* A key reads "Klass::_name", "sizeof Klass" or a constant's name. Of several, joined by "|", the
 * first that exists counts. */
struct vm_field vm_tables_find(struct vm_tables *tables, const char *keys);
