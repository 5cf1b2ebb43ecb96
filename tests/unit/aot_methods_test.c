#include "format/clr/aot_methods.h"

#include <sys/mman.h>

#include "unit.h"

enum {
    TABLE = 4096,
    TABLE_BYTES = 1 << 30,
    READABLE_BYTES = 64 << 20,
};

struct zeros {
    struct aot_image image;
    uint8_t *bytes;
};

static struct cursor bytes_at(const struct aot_image *image, uint64_t address)
{
    struct cursor bytes =
        cursor_over(CONTAINER_OF(image, const struct zeros, image)->bytes, TABLE + TABLE_BYTES);
    cursor_bytes(&bytes, address);
    return bytes;
}

static uint64_t pointer_at(const struct aot_image *image, uint64_t address)
{
    struct cursor bytes = bytes_at(image, address);
    return cursor_u64(&bytes);
}

/* A sparse file claims it at no cost. Here, reading far into it would fault. */
static void read_vast_table(uint64_t section, const void *head, size_t head_size)
{
    uint8_t *bytes = mmap(NULL, TABLE + TABLE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(bytes, READABLE_BYTES, PROT_READ | PROT_WRITE), 0);
    const uint8_t header[] = {'R', 'T', 'R', 0, 16, [12] = 1, 0, 24, 1};
    const uint64_t row[] = {section, TABLE, TABLE + TABLE_BYTES};
    memcpy(bytes, header, sizeof(header));
    memcpy(bytes + sizeof(header), row, sizeof(row));
    memcpy(bytes + TABLE, head, head_size);
    struct zeros zeros = {{bytes_at, pointer_at}, bytes};
    CLEANUP(aot_methods_deinit) struct aot_methods methods;
    assert_non_null(strstr(aot_methods_init(&methods, &zeros.image, 0), "StackTraceSupport"));
    munmap(bytes, TABLE + TABLE_BYTES);
}

UNIT_TEST(only_the_start_of_a_vast_table_is_read)
{
    /* One bucket, with offsets of four bytes. */
    const uint8_t hashtable[] = {2, 8, 0, 0, 0, 0, 0, 0, 0x3f};
    read_vast_table(301, hashtable, sizeof(hashtable));
    read_vast_table(306, hashtable, sizeof(hashtable));
    read_vast_table(327, &(uint32_t){UINT32_MAX}, sizeof(uint32_t));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_the_start_of_a_vast_table_is_read)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
