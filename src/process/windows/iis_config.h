/* Reads the application pools from IIS's configuration files, which are XML in UTF-8 or UTF-16. */
#pragma once

#include "base/error.h"

struct iis_pool {
    char *name;
    bool auto_starts; /* stopping a pool in IIS Manager clears this */
};

/* A zeroed one is empty. It owns the names. */
struct iis_config {
    ARRAY(struct iis_pool) pools;
    bool is_redirected; /* the configuration in force lies on a share */
};

/* Adds what the file says. The error is the failed step alone. */
MUST_CHECK struct error *iis_config_read(struct iis_config *config, const char *path);
void iis_config_deinit(struct iis_config *config);
