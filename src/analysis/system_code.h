/* Tells the code of the operating system and of runtimes from the user's. */
#pragma once

#include "runtime/runtime_type.h"

/* The kernel, the vDSO, the loader, the C and C++ libraries, and what a runtime's descriptor lists.
 * On Linux a file's folder says nothing: packaged services are under /usr too. */
bool system_code_includes(const struct module *module);

/* The runtime that has this module among its `system_libraries`, or NULL. */
const struct runtime_type *system_code_runtime_of(const struct module *module);

/* Whether a PE image is Microsoft's, so that their symbol server should have its PDB. */
bool system_code_is_microsofts(const struct module *module);

/* Whether the module is the core library of a runtime that has monitors. */
bool system_code_has_monitors(const struct module *module);

/* How near a module that is not system code is to what its user wrote. */
enum code_origin {
    ORIGIN_UNKNOWN, /* native code, or that of a runtime which does not tell */
    ORIGIN_INSTALLED_PACKAGE,
    ORIGIN_APPLICATION,
};

enum code_origin system_code_origin_of(const struct module *module);
