/* Reads an image that a process or the kernel of this machine has mapped. */
#pragma once

#include "track/nt/images.h"

/* For a struct image_source. It takes a copy, since a file that we kept open could not be replaced
 * by an update of the service. The file comes first, as reading memory pulls pages into the target.
 */
struct error *local_image_read(struct image_source *source, const struct module *module,
                               struct image_site site, struct image_copy *copy);
