/* PHP 7.4 and later: names the frames of the Zend engine, and unwinds the code of its JIT. */
#pragma once

#include "runtime/php/engine.h"
#include "runtime/php/opcache.h"
#include "runtime/runtime_type.h"

extern const struct runtime_type php_type;

MUST_CHECK struct error *php_attach(const struct runtime_host *host, struct runtime **runtime);

/* For an engine that has been found. The host must have a session. */
struct runtime *php_create(const struct runtime_host *host, const struct php_engine *engine,
                           const struct opcache *opcache);
