/* Why the kernel or libbpf refused a BPF program. */
#pragma once

#include "base/error.h"

/* The failed step with its true cause, and the remedy. */
NEVER_NULL struct error *load_error_explain(int code);
