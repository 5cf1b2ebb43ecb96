/* Address spaces, and the reading of /proc. */
#include "unit.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "process/address_space.h"
#include "process/linux/proc.h"
#include "process/live.h"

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

/* As .NET maps its generated code. */
UNIT_TEST(code_below_the_program_is_not_taken_for_it)
{
    int fd = memfd_create("doublemapper", 0);
    void *low = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_SHARED | MAP_32BIT, fd, 0);
    assert_true(low != MAP_FAILED && (uintptr_t)low < (uintptr_t)proc_read_link);
    struct live_process *process;
    assert_null(live_open((uint32_t)getpid(), &process));
    AUTO_FREE char *program = proc_read_link(process->pid, "exe");
    AUTO_FREE char *found = live_find_library(process, live_program_pattern(process));
    assert_string_equal(found, program);
    live_close(process);
    munmap(low, 1);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_later_mapping_hides_what_it_overlaps),
        cmocka_unit_test(a_maps_file_gives_its_code_and_skips_the_rest),
        cmocka_unit_test(a_name_cannot_forge_the_fields_after_it),
        cmocka_unit_test(code_below_the_program_is_not_taken_for_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
