#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "arch/x86/hypervisor.h"
#include "collect/steal_throttle/quota_linux.h"
#include "collect/steal_throttle/steal_linux.h"
#include "collect/steal_throttle/steal_note.h"
#include "os/os.h"
#include "unit.h"

static struct {
    bool is_guest;
    const char *first;
    const char *second;
    uint32_t privileges;
} processor;

static struct cpuid_leaf fake_cpuid(uint32_t leaf)
{
    if (leaf == 1)
        return (struct cpuid_leaf){.ecx = processor.is_guest ? UINT32_MAX : INT32_MAX};
    if (leaf == 0x40000003)
        return (struct cpuid_leaf){.ebx = processor.privileges};
    const char *text = leaf == 0x40000000 ? processor.first : processor.second;
    uint32_t words[3] = {0};
    memcpy(words, text, strnlen(text, sizeof(words)));
    return (struct cpuid_leaf){leaf + 6, words[0], words[1], words[2]};
}

static void expect_name(const char *first, const char *second, uint32_t privileges,
                        const char *name, const char *advice)
{
    processor = (__typeof__(processor)){*name, first, second, privileges};
    struct hypervisor found = hypervisor_from_cpuid(fake_cpuid);
    assert_string_equal(found.name, name);
    assert_non_null(strstr(steal_note_for(&found, "usual"), advice));
}

UNIT_TEST(hypervisors_are_told_apart)
{
    expect_name("KVMKVMKVM", "", 0, "", "no hypervisor");
    expect_name("KVMKVMKVM", "", 0, "KVM", "usual");
    expect_name("VMwareVMware", "", 0, "VMware", "usual");
    expect_name("\xff\x1b[2J", "", 0, "unidentified", "usual");
    expect_name("Microsoft Hv", "KVMKVMKVM", 0, "KVM", "usual");
    expect_name("Microsoft Hv", "XenVMMXenVMM", 0, "Xen", "usual");
    expect_name("Microsoft Hv", "", 0x3b8030, "Hyper-V", "CPU Wait Time Per Dispatch");
    expect_name("Microsoft Hv", "", 0x2bb9ff, "Hyper-V (root partition)", "not a guest");
}

/* One folder stands for /proc, and holds the cgroups' mounts too. */
struct machine {
    char folder[32];
    struct steal steal;
    struct quotas quotas;
};

static PRINTF_LIKE(3, 4) void put(const struct machine *machine, const char *name,
                                  const char *format, ...)
{
    AUTO_FREE char *path = heap_format("%s/%s", machine->folder, name);
    for (char *slash = path + strlen(machine->folder); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = heap_format_list(format, arguments);
    va_end(arguments);
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static int set_up(void **state)
{
    struct machine *machine = *state = heap_allocate(1, sizeof(*machine));
    *machine = (struct machine){.folder = "/tmp/stackout-share-XXXXXX"};
    return !mkdtemp(machine->folder);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status;
    (void)type;
    (void)walk;
    return remove(path);
}

static int tear_down(void **state)
{
    AUTO_FREE struct machine *machine = *state;
    quotas_deinit(&machine->quotas);
    return nftw(machine->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static struct steal_throttle read_steal(struct machine *machine, const char *line)
{
    put(machine, "stat", "%s\ncpu0 1 2 3 4 5 6 7 8 9 10\n", line);
    AUTO_FREE char *path = heap_format("%s/stat", machine->folder);
    struct steal_throttle taken = {0};
    steal_read(&machine->steal, path, &taken);
    return taken;
}

static void stolen_time_is_what_the_run_added(void **state)
{
    struct steal_throttle taken = read_steal(*state, "cpu  100 10 50 9000 70 1 2 400 30 0");
    assert_true(taken.knows_stolen);
    assert_int_equal(taken.stolen, 0);
    taken = read_steal(*state, "cpu  200 20 80 9900 99 4 9 450 90 0");
    assert_int_equal(taken.stolen, 500 * MILLISECOND);
    assert_int_equal(taken.wanted, 2 * SECOND);
    read_steal(*state, "cpu  200 20 80 9900 99 4 9 7 90 0");
    read_steal(*state, "cpu  200 20 80 9900 99 4 9 1844674407370 90 0");
    taken = read_steal(*state, "cpu  200 20 80 9900 99 4 9 1844674407380 90 0");
    assert_int_equal(taken.stolen, 600 * MILLISECOND);
}

static void a_column_that_never_counted_is_unknown(void **state)
{
    assert_false(read_steal(*state, "").knows_stolen);
    assert_false(read_steal(*state, "cpu  100 10 50 9000 70 1 2").knows_stolen);
    assert_false(read_steal(*state, "cpu  100 10 50 9000 70 1 2 0 0 0").knows_stolen);
    assert_false(read_steal(*state, "cpu  900 10 50 9000 70 1 2 0 0 0").knows_stolen);
    assert_int_equal(read_steal(*state, "cpu  900 10 50 9000 70 1 2 3").stolen, 30 * MILLISECOND);
}

static void mount_unified(struct machine *machine)
{
    put(machine, "self/mountinfo",
        "garbage\n"
        "1 - cgroup2 \n"
        "25 1 0:22 /a %s/part rw - cgroup2 cgroup2 rw\n"
        "26 1 0:22 / %s/v\\0402 rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n",
        machine->folder, machine->folder);
    quotas_init(&machine->quotas, machine->folder);
}

/* A period is throttled for each 10 ms, and as many again are not. */
static void put_group(const struct machine *machine, const char *path, const char *limit,
                      unsigned milliseconds)
{
    AUTO_FREE char *max = heap_format("v 2%s/cpu.max", path);
    AUTO_FREE char *stat = heap_format("v 2%s/cpu.stat", path);
    put(machine, max, "%s 100000\n", limit);
    put(machine, stat, "usage_usec 5\nnr_periods %u\nnr_throttled %u\nthrottled_usec %u000\n",
        milliseconds / 5, milliseconds / 10, milliseconds);
}

/* The members are the pids from 1 to `count`. */
static struct steal_throttle read_quotas(struct machine *machine, size_t count)
{
    uint32_t pids[] = {1, 2, 3};
    struct steal_throttle taken = {0};
    quotas_read(&machine->quotas, &(id_list){.items = pids, .count = count}, &taken);
    return taken;
}

static void a_quota_above_the_members_counts_once(void **state)
{
    mount_unified(*state);
    put(*state, "1/cgroup", "0::/a/b\n");
    put(*state, "2/cgroup", "0::/a/c\n");
    put_group(*state, "/a/b", "max", 0);
    put_group(*state, "/a", "50000", 7000);
    put_group(*state, "/other", "1000", 0);
    struct steal_throttle taken = read_quotas(*state, 3);
    assert_true(taken.has_quota);
    assert_int_equal(taken.throttled, 0);
    put_group(*state, "/a", "50000", 7300);
    put_group(*state, "/other", "1000", 900);
    taken = read_quotas(*state, 3);
    assert_int_equal(taken.throttled, 300 * MILLISECOND);
    assert_int_equal(taken.periods, 60);
    assert_int_equal(taken.throttled_periods, 30);
    assert_string_equal(taken.quota_note, "0.5 CPUs for cgroup /a");
}

static void nested_quotas_overlap_and_neighbours_add_up(void **state)
{
    mount_unified(*state);
    put(*state, "1/cgroup", "0::/a/b\n");
    put(*state, "2/cgroup", "0::/a/c\n");
    const unsigned rounds[][4] = {{0, 0, 0, 0}, {250, 100, 200, 300}, {750, 200, 300, 800}};
    struct steal_throttle taken;
    for (size_t round = 0; round < COUNT_OF(rounds); round++) {
        put_group(*state, "/a", "100000", rounds[round][0]);
        put_group(*state, "/a/b", "60000", rounds[round][1]);
        put_group(*state, "/a/c", "70000", rounds[round][2]);
        taken = read_quotas(*state, 2);
        assert_int_equal(taken.throttled, rounds[round][3] * MILLISECOND);
    }
    assert_string_equal(taken.quota_note, "1 CPU for cgroup /a, and 2 more");
}

static void a_restart_makes_the_group_anew(void **state)
{
    struct machine *machine = *state;
    mount_unified(machine);
    put(machine, "1/cgroup", "0::/a\n");
    put_group(machine, "/a", "50000", 1000);
    read_quotas(machine, 1);
    put_group(machine, "/a", "50000", 1100);
    assert_int_equal(read_quotas(machine, 0).throttled, 100 * MILLISECOND);
    AUTO_FREE char *folder = heap_format("%s/v 2/a", machine->folder);
    AUTO_FREE char *aside = heap_format("%s/old", machine->folder);
    assert_int_equal(rename(folder, aside), 0);
    assert_true(read_quotas(machine, 0).has_quota);
    put_group(machine, "/a", "50000", 40);
    assert_int_equal(read_quotas(machine, 1).throttled, 140 * MILLISECOND);
}

static void a_group_counts_only_while_a_member_is_in_it(void **state)
{
    mount_unified(*state);
    put(*state, "1/cgroup", "0::/a\n");
    put_group(*state, "/a", "50000", 1000);
    read_quotas(*state, 1);
    put(*state, "1/cgroup", "0::/\n");
    read_quotas(*state, 1);
    put_group(*state, "/a", "50000", 5000);
    read_quotas(*state, 1);
    put(*state, "1/cgroup", "0::/a\n");
    assert_int_equal(read_quotas(*state, 1).throttled, 0);
}

static void version_1_is_read_through_a_containers_mount(void **state)
{
    struct machine *machine = *state;
    put(machine, "self/mountinfo",
        "26 1 0:22 / %s/v2 rw - cgroup2 cgroup2 rw\n"
        "27 1 0:23 / %s/set rw - cgroup cgroup rw,cpuset\n"
        "28 1 0:24 /docker/x %s/v1 ro - cgroup cgroup rw,cpu,cpuacct\n",
        machine->folder, machine->folder, machine->folder);
    quotas_init(&machine->quotas, machine->folder);
    put(machine, "1/cgroup", "3:cpuset:/\n2:cpu,cpuacct:/docker/x\n0::/\n");
    put(machine, "v1/cpu.cfs_quota_us", "-1\n");
    put(machine, "v1/cpu.cfs_period_us", "50000\n");
    put(machine, "v1/cpu.stat", "nr_periods 0\nnr_throttled 0\nthrottled_time 0\n");
    assert_string_equal(read_quotas(machine, 1).quota_note, "none");
    put(machine, "v1/cpu.cfs_quota_us", "125000\n");
    read_quotas(machine, 1);
    put(machine, "v1/cpu.stat", "nr_periods 9\nnr_throttled 4\nthrottled_time 123456\n");
    struct steal_throttle taken = read_quotas(machine, 1);
    assert_int_equal(taken.throttled, 123456);
    assert_string_equal(taken.quota_note, "2.5 CPUs for cgroup /docker/x");
}

static void a_cgroup_out_of_sight_is_unknown(void **state)
{
    struct machine *machine = *state;
    const char *const files[] = {"0::/../a\n", "0::/..\n", "1:cpu:/a\n0::/a\n", "nonsense", "0::a"};
    for (size_t index = 0; index < COUNT_OF(files); index++) {
        quotas_deinit(&machine->quotas);
        mount_unified(machine);
        put_group(machine, "/a", "50000", 0);
        put(machine, "1/cgroup", "%s", files[index]);
        struct steal_throttle taken = read_quotas(machine, 1);
        assert_false(taken.has_quota);
        assert_non_null(strstr(taken.quota_note, "not mounted here"));
    }
}

#define WITH_MACHINE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hypervisors_are_told_apart),
        WITH_MACHINE(stolen_time_is_what_the_run_added),
        WITH_MACHINE(a_column_that_never_counted_is_unknown),
        WITH_MACHINE(a_quota_above_the_members_counts_once),
        WITH_MACHINE(nested_quotas_overlap_and_neighbours_add_up),
        WITH_MACHINE(a_restart_makes_the_group_anew),
        WITH_MACHINE(a_group_counts_only_while_a_member_is_in_it),
        WITH_MACHINE(version_1_is_read_through_a_containers_mount),
        WITH_MACHINE(a_cgroup_out_of_sight_is_unknown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
