/* What the rest of the program knows about PHP. */
#include "runtime/php/cache.h"
#include "runtime/php/php.h"

static const struct runtime_signature linux_signatures[] = {
    {"libphp*.so", "php", NULL},
    {"mod_php*.so", "php", NULL},
    {"*", "php", "zend_execute_ex"},
    {0},
};

static const struct runtime_signature windows_signatures[] = {
    {"php?.dll", "php", NULL},
    {"php?ts.dll", "php", NULL},
    {0},
};

const struct runtime_type php_type = {
    .title = "PHP",
    .module = {.kind = MODULE_JIT, .path = "[php]", .runtime = 5},

    .libraries = php_libraries,
    .linux_signatures = linux_signatures,
    .windows_signatures = windows_signatures,

    .attach = php_attach,
    .attaches_early = true,
    .create_session = php_session_create,
    .needs_plan_for = "the PHP frames",

    .system_libraries = "libphp*.so mod_php*.so php php7* php8* php-fpm php-fpm?.? php-fpm?? "
                        "php-cgi* zts-php lsphp* opcache.so "
                        "*/lib/php/*.so */php/modules/*.so",
    .installed_packages = "*/vendor/* /usr/share/php/*",
    .is_interpreter = true,

    .firefox_colour = "brown",
};
