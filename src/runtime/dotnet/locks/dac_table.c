#include "runtime/dotnet/locks/dac_table.h"

#include "runtime/dotnet/detection.h"
#include "runtime/pages.h"

enum {
    MAX_ENTRIES = 256,
    MAX_FAILURES = 16,
    SYNC_ENTRY_WORDS = 2,     /* SyncTableEntry in vm/syncblk.h: the block, and then the object */
    MAX_DISPENSER_WORDS = 32, /* IdDispenser in vm/threads.h, which has m_idToThread */
};

struct element {
    uint64_t index;
    uint64_t value;
};

static uint64_t element_of(struct live_process *process, uint64_t variable, uint64_t index)
{
    uint64_t array = live_peek_word(process, variable);
    return array ? live_peek_word(process, array + index * process->word_size) : 0;
}

static void look_up(struct dac_table *table, struct live_process *process)
{
    static const char *const symbol = "g_dacTable";
    const char *binary =
        *table->program ? table->program : live_find_first_library(process, dotnet_libraries);
    table->is_looked_up = true;
    if (binary)
        error_free(live_find_exports(process, binary, &symbol, 1, &table->address));
}

/* With `fields`, a listed variable points to a structure of that many words, among which is the
 * array's address. */
static uint64_t search(const struct dac_table *table, struct live_process *process,
                       struct element known, unsigned fields)
{
    for (uint64_t entry = 0; table->address && entry < MAX_ENTRIES; entry++) {
        uint64_t variable = live_peek_word(process, table->address + entry * process->word_size);
        variable = fields ? live_peek_word(process, variable) : variable;
        for (uint64_t field = 0; variable && field < MAX(fields, 1); field++) {
            uint64_t address = variable + field * process->word_size;
            if (element_of(process, address, known.index) == known.value)
                return address;
        }
    }
    return 0;
}

/* False unless the array has that element. */
static bool find_array(struct dac_table *table, struct live_process *process,
                       struct dac_array *array, struct element known, unsigned fields)
{
    if (array->variable)
        return element_of(process, array->variable, known.index) == known.value;
    if (!table->is_looked_up)
        look_up(table, process);
    if (array->failure_count < MAX_FAILURES)
        array->variable = search(table, process, known, fields);
    array->failure_count += !array->variable && array->failure_count < MAX_FAILURES;
    return array->variable;
}

uint64_t dac_sync_block(struct dac_table *table, struct live_process *process, uint32_t index,
                        uint64_t object)
{
    uint64_t entry = (uint64_t)index * SYNC_ENTRY_WORDS;
    return find_array(table, process, &table->sync_table, (struct element){entry + 1, object}, 0)
               ? element_of(process, table->sync_table.variable, entry)
               : 0;
}

uint64_t dac_thread(struct dac_table *table, struct live_process *process, uint32_t id,
                    uint32_t known_id, uint64_t known)
{
    return known && find_array(table, process, &table->threads, (struct element){known_id, known},
                               MAX_DISPENSER_WORDS)
               ? element_of(process, table->threads.variable, id)
               : 0;
}
