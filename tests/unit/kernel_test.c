#include "symbol/linux/kernel.h"

#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "os/os.h"
#include "unit.h"

#define TEXT 0xffffffff81000000ULL
#define MODULES 0xffffffffc0000000ULL

static const char kallsyms[] = "0000000000000000 A fixed_percpu_data\n"
                               "0000000000001000 A cpu_debug_store\n"
                               "ffffffff81000000 T _stext\n"
                               "ffffffff81000000 T _text\n"
                               "ffffffff81000000 T startup_64\n"
                               "ffffffff810000f0 T __pfx_memset\n"
                               "ffffffff81000100 T __memset\n"
                               "ffffffff81000100 T memset\n"
                               "ffffffff81000100 T __pi_memset\n"
                               "ffffffff810001f0 t __cfi_tcp_push\n"
                               "ffffffff81000200 t tcp_push.constprop.0.cold\n"
                               "ffffffff81000300 t __do_sys_getpid\n"
                               "ffffffff81000300 T __ia32_sys_getpid\n"
                               "ffffffff81000300 T __x64_sys_getpid\n"
                               "ffffffff81000400 T __sched_text_start\n"
                               "ffffffff81000400 t __schedule\n"
                               "ffffffff81100000 T _etext\n"
                               "ffffffff82000000 D jiffies\n"
                               "ffffffff83000000 T start_kernel\n"
                               "ffffffffc0010100 t crypt_map\t[dm_crypt]\n"
                               "ffffffffc0010000 t crypt_ctr\t[dm_crypt]\n"
                               "ffffffffc0010200 d crypt_target\t[dm_crypt]\n"
                               "ffffffffc0000000 t loop_open\t[loop]\n"
                               "ffffffffc0200000 t bpf_prog_0123456789abcdef_filter\t[bpf]\n";

static const char modules[] = "dm_crypt 16384 1 - Live 0xffffffffc0010000\n"
                              "quiet 4096 0 - Live 0xffffffffc0001000 (OE)\n"
                              "loop 4096 0 a,b, Live 0xffffffffc0000000\n";

/* A note of another owner with the same type, and then the build id. */
static const char notes[] = "\4\0\0\0\1\0\0\0\3\0\0\0Xen\0x\0\0\0"
                            "\4\0\0\0\4\0\0\0\3\0\0\0GNU\0abcd";

/* One folder stands for both /proc and /sys. */
struct machine {
    char folder[32];
    struct log log;
    int warnings;
    bool gave_remedy;
    struct kernel *kernel;
};

static void count_warning(struct log *log, enum log_level level, const char *message)
{
    struct machine *machine = CONTAINER_OF(log, struct machine, log);
    machine->warnings += level == LOG_LEVEL_WARNING;
    machine->gave_remedy |= strstr(message, "run stackout as root") != NULL;
}

static void put_file(const struct machine *machine, const char *name, const char *bytes,
                     size_t size)
{
    AUTO_FREE char *path = heap_format("%s/%s", machine->folder, name);
    for (char *slash = path + strlen(machine->folder); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fwrite(bytes, 1, size, file);
    assert_int_equal(fclose(file), 0);
}

static void put_text(const struct machine *machine, const char *name, const char *text)
{
    put_file(machine, name, text, strlen(text));
}

static void boot(struct machine *machine, const char *symbols)
{
    *machine = (struct machine){.folder = "/tmp/kernel_test.XXXXXX", .log = {count_warning}};
    assert_non_null(mkdtemp(machine->folder));
    if (symbols)
        put_file(machine, "kallsyms", symbols, strlen(symbols));
    put_file(machine, "modules", modules, strlen(modules));
    put_text(machine, "kernel/uevent_seqnum", "100\n");
    put_file(machine, "kernel/notes", notes, sizeof(notes) - 1);
    put_file(machine, "module/loop/notes/.note.gnu.build-id", notes, sizeof(notes) - 1);
    put_file(machine, "module/dm_crypt/notes/.note.gnu.build-id", notes, sizeof(notes) - 2);
    machine->kernel = kernel_open(machine->folder, machine->folder, &machine->log);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status;
    (void)type;
    (void)walk;
    return remove(path);
}

static void halt(struct machine *machine)
{
    kernel_close(machine->kernel);
    assert_int_equal(nftw(machine->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

/* `expected` reads "MODULE FUNCTION+OFFSET" or "MODULE CAUSE". */
static void expect_at(const struct machine *machine, uint64_t time, uint64_t address,
                      const char *expected)
{
    uint64_t offset;
    const struct kernel_module *found = kernel_find(machine->kernel, address, time, &offset);
    struct frame_name name;
    found->symbols->lookup(found->symbols, offset, &name);
    AUTO_FREE char *text =
        name.count ? heap_format("%s %s+%x", found->module.path, name.locations[0].function,
                                 (unsigned)(offset - name.start))
                   : heap_format("%s %s", found->module.path, unnamed_cause_key(name.cause));
    assert_string_equal(text, expected);
}

static void expect(const struct machine *machine, uint64_t address, const char *expected)
{
    expect_at(machine, os_monotonic_time(), address, expected);
}

static const struct module *module_at(const struct machine *machine, uint64_t address)
{
    return &kernel_find(machine->kernel, address, os_monotonic_time(), &(uint64_t){0})->module;
}

UNIT_TEST(names_the_main_text)
{
    struct machine machine;
    boot(&machine, kallsyms);
    assert_false(kernel_is_hidden(machine.kernel));
    expect(&machine, TEXT + 0x10, "[kernel] startup_64+10");
    expect(&machine, TEXT + 0xf8, "[kernel] no_symbol");
    expect(&machine, TEXT + 0x100, "[kernel] memset+0");
    expect(&machine, TEXT + 0x2ff, "[kernel] tcp_push+ff");
    expect(&machine, TEXT + 0x301, "[kernel] __x64_sys_getpid+1");
    expect(&machine, TEXT + 0x20400, "[kernel] __schedule+20000");
    expect(&machine, TEXT + 0x100000, "[kernel] no_symbol");
    expect(&machine, TEXT + 0x2000000, "[kernel] no_symbol");
    expect(&machine, TEXT - 1, "[kernel] no_symbol");
    expect(&machine, 0x1000, "[kernel] no_symbol");
    assert_int_equal(machine.warnings, 0);
    halt(&machine);
}

UNIT_TEST(names_code_outside_the_main_text)
{
    struct machine machine;
    boot(&machine, kallsyms);
    expect(&machine, MODULES + 0x10, "loop loop_open+10");
    expect(&machine, MODULES + 0x1010, "quiet no_symbol");
    expect(&machine, MODULES + 0x8000, "[kernel] no_symbol");
    expect(&machine, MODULES + 0x100ff, "dm_crypt crypt_ctr+ff");
    expect(&machine, MODULES + 0x10100, "dm_crypt crypt_map+0");
    expect(&machine, MODULES + 0x10208, "dm_crypt no_symbol");
    expect(&machine, MODULES + 0x210000, "[kernel] no_symbol");
    halt(&machine);
}

static void change_modules(const struct machine *machine, const char *list, const char *symbols,
                           const char *event_count)
{
    AUTO_FREE char *all = heap_format("ffffffff81000000 T _stext\n%s", symbols);
    put_text(machine, "kallsyms", all);
    put_text(machine, "modules", list);
    put_text(machine, "kernel/uevent_seqnum", event_count);
}

static const char zram_line[] = "zram 4096 0 - Live 0xffffffffc0010000\n";
static const char zram_symbols[] = "ffffffffc0010000 t zram_read\t[zram]\n";

UNIT_TEST(a_module_that_takes_the_place_of_another_has_its_own_names)
{
    struct machine machine;
    boot(&machine, kallsyms);
    uint64_t before = os_monotonic_time();
    expect(&machine, MODULES + 0x10010, "dm_crypt crypt_ctr+10");
    uint64_t between = os_monotonic_time();
    change_modules(&machine, zram_line, zram_symbols, "104\n");
    kernel_refresh(machine.kernel);
    expect(&machine, MODULES + 0x10010, "zram zram_read+10");
    expect(&machine, MODULES + 0x10, "[kernel] no_symbol");
    expect_at(&machine, before, MODULES + 0x10010, "dm_crypt crypt_ctr+10");
    expect_at(&machine, between + 1, MODULES + 0x10010, "[kernel] no_symbol");
    halt(&machine);
}

UNIT_TEST(a_new_module_is_believed_at_once_unless_another_may_have_passed)
{
    const char *counts[] = {"104\n", "106\n"};
    const char *expected[] = {"zram zram_read+10", "[kernel] no_symbol"};
    for (size_t index = 0; index < COUNT_OF(counts); index++) {
        struct machine machine;
        boot(&machine, kallsyms);
        change_modules(&machine, "dm_crypt 16384 1 - Unloading 0xffffffffc0010000\n", "", "103\n");
        kernel_refresh(machine.kernel);
        expect(&machine, MODULES + 0x10010, "[kernel] no_symbol");
        change_modules(&machine, zram_line, zram_symbols, counts[index]);
        expect(&machine, MODULES + 0x10010, expected[index]);
        halt(&machine);
    }
}

UNIT_TEST(bpf_functions_come_and_go)
{
    struct machine machine;
    boot(&machine, kallsyms);
    struct code_event code = {MODULES + 0x200000, MODULES + 0x200100, NULL, "first"};
    expect(&machine, code.start, "[kernel] no_symbol");
    kernel_apply(machine.kernel, &code);
    expect(&machine, code.start + 0x40, "[bpf] first+40");
    expect(&machine, code.end, "[kernel] no_symbol");
    code.method = NULL;
    kernel_apply(machine.kernel, &code);
    expect(&machine, code.start + 0x40, "[kernel] no_symbol");
    code.method = "second";
    kernel_apply(machine.kernel, &code);
    expect(&machine, code.start + 0x40, "[bpf] second+40");
    halt(&machine);
}

UNIT_TEST(reads_build_ids)
{
    struct machine machine;
    boot(&machine, kallsyms);
    const uint64_t addresses[] = {TEXT, MODULES};
    for (size_t index = 0; index < COUNT_OF(addresses); index++) {
        const struct module *module = module_at(&machine, addresses[index]);
        assert_int_equal(module->kind, MODULE_KERNEL);
        assert_int_equal(module->build_id.size, 4);
        assert_memory_equal(module->build_id.bytes, "abcd", 4);
    }
    assert_int_equal(module_at(&machine, MODULES + 0x10000)->build_id.size, 0);
    halt(&machine);
}

UNIT_TEST(hidden_addresses_give_no_names_and_one_warning)
{
    const char zeros[] = "0000000000000000 T _stext\n0000000000000000 T memset\n";
    const char *lists[] = {zeros, "", NULL, kallsyms};
    for (size_t index = 0; index < COUNT_OF(lists); index++) {
        struct machine machine;
        boot(&machine, lists[index]);
        assert_int_equal(kernel_is_hidden(machine.kernel), lists[index] != kallsyms);
        /* The last list becomes hidden only after it was opened. */
        if (lists[index] == kallsyms)
            put_file(&machine, "kallsyms", zeros, strlen(zeros));
        expect(&machine, TEXT + 0x100, "[kernel] kernel_hidden");
        expect(&machine, 0, "[kernel] kernel_hidden");
        assert_int_equal(machine.warnings, 1);
        assert_true(machine.gave_remedy);
        halt(&machine);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_the_main_text),
        cmocka_unit_test(names_code_outside_the_main_text),
        cmocka_unit_test(a_module_that_takes_the_place_of_another_has_its_own_names),
        cmocka_unit_test(a_new_module_is_believed_at_once_unless_another_may_have_passed),
        cmocka_unit_test(bpf_functions_come_and_go),
        cmocka_unit_test(reads_build_ids),
        cmocka_unit_test(hidden_addresses_give_no_names_and_one_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
