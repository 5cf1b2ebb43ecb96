/* What Linux's engines and collector need to know of a target, beyond process/target.h. */
#pragma once

#include "process/linux/cgroup.h"
#include "process/target.h"

/* NULL unless the target is a service or a cgroup. */
const struct cgroup *target_cgroup(const struct target *target);

/* Fails, with the cause and the remedy, if the process is gone or we may not read its memory. */
MUST_CHECK struct error *target_check_access(uint32_t pid);
