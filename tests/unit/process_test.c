/* Address spaces, and the reading of /proc. */
#include "unit.h"

#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "process/address_space.h"
#include "process/linux/proc.h"

enum {
    PAGES = 64,
};

UNIT_TEST(a_later_mapping_hides_what_it_overlaps)
{
    uint64_t seed = 1;
    uint64_t model[PAGES] = {0};
    struct address_space space = {0};
    for (uint64_t round = 1; round <= 2000; round++) {
        uint64_t start = unit_random(&seed) % PAGES;
        uint64_t length = unit_random(&seed) % 12;
        uint64_t end = MIN(start + length, PAGES);
        address_space_add(&space, (struct mapping){.start = start, .end = end, .bias = round});
        for (uint64_t page = start; page < end; page++)
            model[page] = round;
        for (uint64_t page = 0; page < PAGES; page++) {
            const struct mapping *found = address_space_find(&space, page);
            assert_int_equal(found ? found->bias : 0, model[page]);
        }
    }
    address_space_deinit(&space);
}

struct listing {
    struct mapping_visitor visitor;
    struct buffer text;
};

static void list_mapping(struct mapping_visitor *visitor, const struct mapping_event *mapping)
{
    buffer_format(&CONTAINER_OF(visitor, struct listing, visitor)->text, "%lx %lx %lx %lu <%s>\n",
                  mapping->start, mapping->end, mapping->file_offset, mapping->inode,
                  mapping->path);
}

UNIT_TEST(a_maps_file_gives_its_code_and_skips_the_rest)
{
    char maps[] = "1000-2000 r--p 00000000 fe:00 17   /bin/data\n"
                  "2000-5000 r-xp 00001000 fe:00 17   /opt/my app/x  y (deleted)\n"
                  "7000-8000 rwxp 00000000 00:00 0 \n"
                  "broken\n"
                  "9000 r-xp 0 0 0\n"
                  "a000-b000 r-xp 00000000 00:00 0          [vdso]\n";
    struct listing listing = {{list_mapping}, {0}};
    proc_parse_maps(maps, &listing.visitor);
    assert_string_equal(buffer_string(&listing.text),
                        "2000 5000 1000 17 </opt/my app/x  y (deleted)>\n"
                        "7000 8000 0 0 <>\n"
                        "a000 b000 0 0 <[vdso]>\n");
    buffer_deinit(&listing.text);
}

UNIT_TEST(a_name_cannot_forge_the_fields_after_it)
{
    static const char name[] = "a) Z 1 (\nb";
    assert_int_equal(prctl(PR_SET_NAME, name), 0);
    struct proc_status status;
    assert_true(proc_read_status((uint32_t)getpid(), &status));
    assert_string_equal(status.name, name);
    assert_int_equal(status.state, 'R');
    assert_int_equal(status.parent, getppid());
    assert_int_equal(status.thread_count, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_later_mapping_hides_what_it_overlaps),
        cmocka_unit_test(a_maps_file_gives_its_code_and_skips_the_rest),
        cmocka_unit_test(a_name_cannot_forge_the_fields_after_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
