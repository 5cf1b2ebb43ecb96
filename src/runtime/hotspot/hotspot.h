/* HotSpot, the JVM of OpenJDK, read from outside through the tables that it exports. */
#pragma once

#include "runtime/hotspot/layout.h"
#include "runtime/runtime_type.h"

extern const struct runtime_type hotspot_type;

/* The type's `libraries`. */
extern const char *const hotspot_libraries[];

/* The runtime of a JVM whose layout is known, or NULL while that JVM is starting. It copies the
 * layout. */
struct runtime *hotspot_create(const struct runtime_host *host, const struct layout *layout);

/* The type's `attach`. */
MUST_CHECK struct error *hotspot_attach(const struct runtime_host *host, struct runtime **runtime);
