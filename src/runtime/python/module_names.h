/* The module under which reports list a Python function. */
#pragma once

/* These stand before a dotted name. Reports leave them out, as they do any module's folder. */
#define PYTHON_STANDARD_LIBRARY "<stdlib>/"
#define PYTHON_SITE_PACKAGES "<site-packages>/"

/* From the path of its source file. An installed package's file gives its dotted name, such as
 * "django.db.utils". Any other keeps its path. `home` is as in struct python_layout. The caller
 * frees the result. */
char *python_module_name(const char *file, const char *home);
