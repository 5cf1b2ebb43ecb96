/* The cabinets, named like app.pd_, in which a symbol store keeps compressed files. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"

bool store_cabinet_has_magic(struct cursor bytes);

/* Fills an empty buffer with the cabinet's only file. The error is the cause alone. */
MUST_CHECK struct error *store_cabinet_expand(struct cursor cabinet, struct buffer *file);
