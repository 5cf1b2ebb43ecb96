/* A made-up JVM in the test's own memory, which loads, compiles and frees on command. Every class
 * gets the same addresses, and so does all compiled code. */
#pragma once

#include <time.h>

#include "arch/registers.h"
#include "os/os.h"
#include "runtime/hotspot/hotspot.h"
#include "unit.h"

enum method_id {
    RUN,
    MIX,
    METHOD_COUNT
};
enum counter_id {
    LOADED,
    UNLOADED,
    COMPILES,
    YOUNG_PAUSES,
    FULL_PAUSES,
    COUNTER_COUNT
};

enum {
    SEGMENT_SHIFT = 8,
    SMALL_CODE_CACHE = 3 << 20,
    LARGE_CODE_CACHE = 240 << 20,
};

struct fake_symbol {
    uint16_t length;
    char body[30];
};

struct fake_pool {
    uint64_t length;
    void *cache;
    void *holder;
    uint64_t source;
};

struct fake_constant {
    void *pool;
    uint64_t words;
    uint64_t code_size;
    uint64_t name_index;
};

struct fake_blob {
    const char *name;
    uint32_t size;
    uint32_t code;
    uint32_t stubs;
    uint32_t compile_id;
    void *method;
    int8_t state;
};

struct fake_block {
    uint64_t is_used;
    struct fake_blob blob;
    uint8_t code[(1 << SEGMENT_SHIFT) - sizeof(uint64_t) - sizeof(struct fake_blob)];
};

struct fake_counter {
    uint32_t size;
    uint32_t name_offset;
    uint64_t unused;
    uint32_t data_offset;
    char name[36];
    uint64_t value;
};

/* All that stackout can read. */
static struct fake_jvm {
    _Alignas(4096) uint64_t version;
    void *call_stub_return;
    void *queue_pointer;
    struct fake_queue {
        void *buffer;
        uint64_t size;
    } queue;
    struct fake_codelet {
        uint64_t size;
        const char *description;
        uint8_t code[48];
    } codelet;
    void *heaps_pointer;
    struct fake_list {
        uint64_t length;
        void *items;
    } heaps;
    void *heap_pointer;
    struct fake_heap {
        uint64_t low;
        uint64_t high;
        void *map;
        uint64_t shift;
    } heap;
    uint8_t segment_map[2];
    void *counters_pointer;
    struct {
        uint32_t prologue[8];
        struct fake_counter entries[COUNTER_COUNT];
    } counters;
    void *java_heap_pointer;
    uint64_t collections;
    char texts[3][64];

    void *methods[METHOD_COUNT];
    struct {
        struct fake_constant header;
        uint8_t bytecodes[8];
    } constants[METHOD_COUNT];
    struct fake_pool pool;
    void *pool_entries[1 + METHOD_COUNT];
    void *class_name_pointer;
    struct fake_symbol class_name;
    struct fake_symbol method_names[METHOD_COUNT];

    uint64_t stack[32];
    struct fake_block stub;
    struct fake_block compiled;
} jvm;

static struct {
    uint64_t now;
    bool has_exited;
    const void *trigger; /* the next read of this address calls `action` first */
    void (*action)(void);
    size_t read_count;
    struct live_process process;
    struct log log;
    struct runtime_host host;
    struct runtime *runtime;
} rig;

/* Replaces the C library's, so that time passes only as the test says. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    (void)clock;
    rig.now++;
    *time = (struct timespec){(time_t)(rig.now / SECOND), (long)(rig.now % SECOND)};
    return 0;
}

static uint64_t address_of(const void *pointer)
{
    return (uint64_t)(uintptr_t)pointer;
}

/* A sample has its own copy of the stack, which outlasts the JVM. */
static enum memory_status read_copy(struct target_memory *memory, uint64_t address, void *into,
                                    size_t size)
{
    (void)memory;
    uint64_t offset = address - address_of(&jvm);
    if (offset > sizeof(jvm) || size > sizeof(jvm) - offset)
        return MEMORY_UNREADABLE;
    memcpy(into, (const char *)&jvm + offset, size);
    return MEMORY_OK;
}

static enum memory_status read_jvm(struct target_memory *memory, uint64_t address, void *into,
                                   size_t size)
{
    rig.read_count++;
    if (rig.trigger && address == address_of(rig.trigger)) {
        rig.trigger = NULL;
        rig.action();
    }
    return rig.has_exited ? MEMORY_UNREADABLE : read_copy(memory, address, into, size);
}

#define FIELD(type, member) \
    { \
        offsetof(struct type, member), sizeof(((struct type *)0)->member) \
    }
#define STATIC(member) \
    { \
        address_of(&jvm.member), sizeof(uint64_t) \
    }
#define FIRST_WORD \
    { \
        0, sizeof(uint64_t) \
    }
#define SIZE(bytes) \
    { \
        bytes, sizeof(uint64_t) \
    }

static struct layout fake_layout(void)
{
    return (struct layout){
        .version = STATIC(version),
        .call_stub_return = STATIC(call_stub_return),
        .interpreter = STATIC(queue_pointer),
        .queue_buffer = FIELD(fake_queue, buffer),
        .queue_limit = FIELD(fake_queue, size),
        .queue_end = FIELD(fake_queue, size),
        .codelet_size = FIELD(fake_codelet, size),
        .codelet_description = FIELD(fake_codelet, description),
        .heaps = STATIC(heaps_pointer),
        .list_length = FIELD(fake_list, length),
        .list_items = FIELD(fake_list, items),
        .heap_memory = FIELD(fake_heap, low),
        .heap_map = FIELD(fake_heap, map),
        .heap_shift = FIELD(fake_heap, shift),
        .space_low = FIELD(fake_heap, low),
        .space_high = FIELD(fake_heap, high),
        .block_size = SIZE(offsetof(struct fake_block, blob)),
        .block_is_used = FIELD(fake_block, is_used),
        .blob_header_size = SIZE(sizeof(struct fake_blob)),
        .blob_name = FIELD(fake_blob, name),
        .blob_size = FIELD(fake_blob, size),
        .blob_code = FIELD(fake_blob, code),
        .nmethod_header_size = SIZE(sizeof(struct fake_blob)),
        .nmethod_method = FIELD(fake_blob, method),
        .nmethod_id = FIELD(fake_blob, compile_id),
        .nmethod_state = FIELD(fake_blob, state),
        .nmethod_stubs = FIELD(fake_blob, stubs),
        .pc_size = SIZE(16),
        .method_constant = FIRST_WORD,
        .constant_header_size = SIZE(sizeof(struct fake_constant)),
        .constant_pool = FIELD(fake_constant, pool),
        .constant_words = FIELD(fake_constant, words),
        .constant_code_size = FIELD(fake_constant, code_size),
        .constant_name = FIELD(fake_constant, name_index),
        .pool_header_size = SIZE(sizeof(struct fake_pool)),
        .pool_length = FIELD(fake_pool, length),
        .pool_cache = FIELD(fake_pool, cache),
        .pool_class = FIELD(fake_pool, holder),
        .pool_source = FIELD(fake_pool, source),
        .class_name = FIRST_WORD,
        .symbol_length = FIELD(fake_symbol, length),
        .symbol_body = {offsetof(struct fake_symbol, body), 1},
        .counters = STATIC(counters_pointer),
        .java_heap = STATIC(java_heap_pointer),
        .collections = FIRST_WORD,
    };
}

static void count(enum counter_id id)
{
    jvm.counters.entries[id].value++;
}

static void set_symbol(struct fake_symbol *symbol, const char *text)
{
    symbol->length = (uint16_t)snprintf(symbol->body, sizeof(symbol->body), "%s", text);
}

static void load_class(const char *name)
{
    set_symbol(&jvm.class_name, name);
    jvm.class_name_pointer = &jvm.class_name;
    jvm.pool = (struct fake_pool){1 + METHOD_COUNT, &jvm.pool, &jvm.class_name_pointer, 0};
    for (size_t id = 0; id < METHOD_COUNT; id++) {
        set_symbol(&jvm.method_names[id], id == RUN ? "run" : "mix");
        jvm.pool_entries[1 + id] = &jvm.method_names[id];
        jvm.constants[id].header = (struct fake_constant){
            &jvm.pool, sizeof(jvm.constants[id]) / 8, sizeof(jvm.constants[id].bytecodes), 1 + id};
        jvm.methods[id] = &jvm.constants[id];
    }
    count(LOADED);
}

static void collect(enum counter_id pauses)
{
    jvm.collections++;
    count(pauses);
}

/* As in the JVM, its bytes stay until something else is put there. */
static void unload_class(void)
{
    collect(FULL_PAUSES);
    count(UNLOADED);
}

static void place_blob(struct fake_block *block, const char *name)
{
    block->is_used = 1;
    block->blob.name = name;
    block->blob.code = sizeof(block->blob);
    block->blob.size = block->blob.stubs = sizeof(block->blob) + sizeof(block->code);
}

/* It takes the place of the code that was compiled before. */
static void compile(enum method_id id)
{
    place_blob(&jvm.compiled, jvm.texts[1]);
    jvm.compiled.blob.compile_id++;
    jvm.compiled.blob.method = &jvm.methods[id];
    jvm.compiled.blob.state = 0;
    count(COMPILES);
}

static void add_counters(void)
{
    static const char *const names[COUNTER_COUNT] = {
        "java.cls.loadedClasses",         "java.cls.unloadedClasses",       "sun.ci.totalCompiles",
        "sun.gc.collector.0.invocations", "sun.gc.collector.1.invocations",
    };
    jvm.counters_pointer = &jvm.counters;
    jvm.counters.prologue[2] = sizeof(jvm.counters);
    jvm.counters.prologue[6] = sizeof(jvm.counters.prologue);
    for (size_t id = 0; id < COUNTER_COUNT; id++) {
        struct fake_counter *entry = &jvm.counters.entries[id];
        entry->size = sizeof(*entry);
        entry->name_offset = offsetof(struct fake_counter, name);
        entry->data_offset = offsetof(struct fake_counter, value);
        snprintf(entry->name, sizeof(entry->name), "%s", names[id]);
    }
}

struct jvm_options {
    unsigned version;
    uint64_t code_cache;
    bool lacks_counters; /* as under -XX:-UsePerfData */
};

/* It has loaded class A, and stackout has attached. */
static void start_jvm(struct jvm_options options)
{
    jvm = (struct fake_jvm){
        .version = options.version,
        .call_stub_return = &jvm.call_stub_return,
        .queue_pointer = &jvm.queue,
        .queue = {&jvm.codelet, sizeof(jvm.codelet)},
        .codelet = {sizeof(jvm.codelet), jvm.texts[0], {0}},
        .heaps_pointer = &jvm.heaps,
        .heaps = {1, &jvm.heap_pointer},
        .heap_pointer = &jvm.heap,
        .heap = {address_of(&jvm.stub), address_of(&jvm.stub) + options.code_cache, jvm.segment_map,
                 SEGMENT_SHIFT},
        .java_heap_pointer = &jvm.collections,
        .texts = {"nop", "nmethod", "I2C/C2I adapters"},
    };
    if (!options.lacks_counters)
        add_counters();
    place_blob(&jvm.stub, jvm.texts[2]);
    load_class("A");
    rig = (__typeof__(rig)){
        .now = 100 * SECOND,
        .process = {{.read = read_jvm}, .word_size = 8},
        .log = {log_ignore},
        .host = {&rig.process, "java", jit_symbols_create(), &rig.log,
                 .has_run_generated_code = true},
    };
    struct layout layout = fake_layout();
    rig.runtime = hotspot_create(&rig.host, &layout);
    assert_non_null(rig.runtime);
}

static int stop_jvm(void **state)
{
    (void)state;
    rig.runtime->walker.destroy(&rig.runtime->walker);
    jit_symbols_destroy(rig.host.names);
    return 0;
}

/* Gives the time of a sample, which is read later. */
static uint64_t take_sample(void)
{
    rig.now += 2 * MILLISECOND;
    return rig.now - MILLISECOND;
}

static void end_batch(void)
{
    rig.runtime->poll(rig.runtime);
}

/* The function's name, or the cause of its having none. */
static const char *name_of(uint64_t token)
{
    struct frame_name name;
    jit_symbols_look_up(rig.host.names, token, &name);
    return name.count ? name.locations[0].function : unnamed_cause_key(name.cause);
}

/* Leaves one frame, with the frame pointer at an interpreted frame of that method. */
static uint64_t step_from(uint64_t time, const void *code, bool interrupted, enum method_id id)
{
    uint64_t *pointer = &jvm.stack[16];
    pointer[-1] = address_of(pointer + 2);
    pointer[-3] = address_of(&jvm.methods[id]);
    pointer[-6] = address_of(jvm.pool.cache);
    struct walk walk = {.registers = {.known = REGISTERS_ALL, .word_size = 8},
                        .memory = &(struct target_memory){.read = read_copy},
                        .interrupted = interrupted};
    walk.registers.values[REGISTER_IP] = address_of(code);
    walk.registers.values[REGISTER_SP] = address_of(jvm.stack);
    walk.registers.values[REGISTER_FP] = address_of(pointer);
    struct frame frame = {0};
    rig.runtime->enter(rig.runtime, time);
    rig.runtime->walker.step(&rig.runtime->walker, &frame, &walk);
    return frame.offset;
}

static const char *read_interpreted(uint64_t time, enum method_id id)
{
    return name_of(step_from(time, jvm.codelet.code, false, id));
}

static const char *read_compiled(uint64_t time)
{
    uint64_t token = 0;
    rig.runtime->enter(rig.runtime, time);
    struct code_site site = {.address = address_of(jvm.compiled.code)};
    assert_true(rig.runtime->claim(rig.runtime, &site, &token));
    return name_of(token);
}

/* A sample in a stub, whose frame pointer is left over from a method that has returned. */
static void read_stale_frame(uint64_t time, enum method_id id)
{
    assert_string_equal(name_of(step_from(time, jvm.stub.code, true, id)), "I2C/C2I adapters");
}
