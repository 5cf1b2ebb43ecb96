/* A native add-on that works for a while, and then calls back into JavaScript. Node-API is stable,
 * so its few declarations are repeated here in place of its headers. */
#include <stddef.h>

int napi_get_cb_info(void *env, void *info, size_t *count, void **values, void **self, void **data);
int napi_call_function(void *env, void *self, void *function, size_t count, void **values,
                       void **result);
int napi_create_function(void *env, const char *name, size_t length,
                         void *(*function)(void *env, void *info), void *data, void **result);

__attribute__((noinline)) void addon_work(void)
{
    for (volatile int round = 0; round < 100000; round++)
        continue;
}

void *addon_visit(void *env, void *info)
{
    size_t count = 1;
    void *callback, *self, *result = NULL;
    napi_get_cb_info(env, info, &count, &callback, &self, NULL);
    addon_work();
    napi_call_function(env, self, callback, 0, NULL, &result);
    return result;
}

void *napi_register_module_v1(void *env, void *exports)
{
    napi_create_function(env, "visit", 5, addon_visit, NULL, &exports);
    return exports;
}
