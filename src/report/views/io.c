/* Wait time by file, device and peer, and the requests that reached a disk. */
#include <string.h>

#include "analysis/waits/wait_io.h"
#include "report/number.h"
#include "report/require.h"
#include "report/view.h"
#include "report/wait_tables.h"

static const struct table_column columns[] = {
    WAIT_SUM_COLUMNS("Time", "Count"), {"bytes", "Bytes", false},
    {"kind", "Kind", false},           {"idle", NULL, false},
    {"device", "Device", true},        {"object", NULL, false},
    {NULL, "File or peer", true},
};

struct total {
    const char *name;
    struct wait_sum sum;
};

/* Sums by name. A zeroed one is empty. */
struct totals {
    struct intern_table names;
    ARRAY(struct total) rows;
};

struct traffic {
    struct wait_groups waits;
    struct wait_groups requests;
    uint64_t waited; /* and was not idle */
    struct wait_sum reads;
    struct wait_sum writes;
    struct totals devices;
    struct totals peers;
};

static void traffic_deinit(struct traffic *traffic)
{
    wait_groups_deinit(&traffic->waits);
    wait_groups_deinit(&traffic->requests);
    intern_deinit(&traffic->devices.names);
    intern_deinit(&traffic->peers.names);
    array_deinit(&traffic->devices.rows);
    array_deinit(&traffic->peers.rows);
}

static bool by_object(const struct wait_item *item, struct wait_group_key *key)
{
    bool writes = item->is_request && item->key->flags & WAIT_WRITES;
    key->first = (uint64_t)item->attributes->object << 32 | item->attributes->device;
    key->second = item->kind * 4 + (item->idle != IDLE_NOT) * 2 + writes;
    return item->is_request || wait_io_includes(item->kind);
}

static void add_to_total(struct totals *totals, const char *name, size_t size,
                         const struct wait_sum *sum)
{
    uint32_t number = intern_bytes(&totals->names, name, size);
    if (number > totals->rows.count)
        array_push(&totals->rows, (struct total){.name = intern_get(&totals->names, number)});
    if (number)
        wait_sum_add(&totals->rows.items[number - 1].sum, sum);
}

static int compare_totals(const void *left, const void *right)
{
    const struct total *one = left;
    const struct total *other = right;
    return one->sum.weight != other->sum.weight ? COMPARE(other->sum.weight, one->sum.weight)
                                                : strcmp(one->name, other->name);
}

static void traffic_init(struct traffic *traffic, const struct waits *waits)
{
    *traffic = (struct traffic){
        .waits = wait_groups_of(waits->passed.items, waits->passed.count, by_object),
        .requests = wait_groups_of(waits->requests.items, waits->requests.count, by_object),
    };
    array_each (row, &traffic->requests.rows)
        wait_sum_add(row->heaviest->key->flags & WAIT_WRITES ? &traffic->writes : &traffic->reads,
                     &row->sum);
    array_each (row, &traffic->waits.rows) {
        const char *device = waits_text(waits, row->heaviest->attributes->device);
        const char *object = waits_text(waits, row->heaviest->attributes->object);
        if (row->heaviest->idle)
            continue;
        traffic->waited += row->sum.weight;
        if (device)
            add_to_total(&traffic->devices, device, strlen(device), &row->sum);
        size_t peer_length = wait_io_peer_length(row->heaviest->kind, object);
        if (peer_length)
            add_to_total(&traffic->peers, object, peer_length, &row->sum);
    }
    array_sort(&traffic->devices.rows, compare_totals);
    array_sort(&traffic->peers.rows, compare_totals);
}

static void add_row(struct table *table, const struct waits *waits, const struct traffic *traffic,
                    const struct wait_group *row)
{
    const struct wait_item *item = row->heaviest;
    const char *object = waits_text(waits, item->attributes->object);
    if (item->is_request) {
        wait_add_sum(table, &row->sum, traffic->reads.weight + traffic->writes.weight);
        table_add_count(table, row->sum.bytes);
        table_add_text(table, item->key->flags & WAIT_WRITES ? "disk_write" : "disk_read");
    } else {
        wait_add_sum(table, &row->sum, item->idle ? waits->idle.weight : traffic->waited);
        table_add_text(table, NULL);
        table_add_text(table, wait_kind_key(item->kind));
    }
    table_add_boolean(table, item->idle);
    table_add_text(table, waits_text(waits, item->attributes->device));
    table_add_text(table, object);
    table_add_text(table, object ? object : "[not known]");
}

static struct table total_table(const struct report *report, const struct traffic *traffic,
                                const struct totals *totals)
{
    static const struct table_column devices[] = {WAIT_SUM_COLUMNS("Time", "Count"),
                                                  {"device", "Device", true}};
    static const struct table_column peers[] = {WAIT_SUM_COLUMNS("Time", "Count"),
                                                {"peer", "Peer", true}};
    struct table table =
        totals == &traffic->devices ? REPORT_TABLE(report, devices) : REPORT_TABLE(report, peers);
    for (size_t index = 0; index < MIN(totals->rows.count, report->limit); index++) {
        wait_add_sum(&table, &totals->rows.items[index].sum, traffic->waited);
        table_add_text(&table, totals->rows.items[index].name);
    }
    return table;
}

static void append_rows(const struct report *report, const struct traffic *traffic,
                        const struct wait_group *rows, size_t count)
{
    CLEANUP(table_deinit) struct table table = REPORT_TABLE(report, columns);
    table.hides_empty = true;
    for (size_t index = 0; index < MIN(count, report->limit); index++) {
        add_row(&table, &report->query->waits, traffic, &rows[index]);
        wait_note_callers(&table, &report->query->waits, &rows[index], "in ", true);
    }
    buffer_append_byte(report->text, '\n');
    table_append_text(&table, report->text);
    report_note_limit(report, report->limit, count, "rows");
}

static void append_totals(const struct report *report, const struct traffic *traffic,
                          const struct totals *totals, const char *things)
{
    if (!totals->rows.count)
        return;
    CLEANUP(table_deinit) struct table table = total_table(report, traffic, totals);
    buffer_append_byte(report->text, '\n');
    table_append_text(&table, report->text);
    report_note_limit(report, report->limit, totals->rows.count, things);
}

static void write_text(const struct report *report, const struct traffic *traffic)
{
    size_t active = 0;
    array_each (row, &traffic->waits.rows)
        active += !row->heaviest->idle;
    if (active) {
        buffer_format(report->text, "%s of waiting for I/O\n",
                      number_seconds(traffic->waited).text);
        append_rows(report, traffic, traffic->waits.rows.items, active);
    } else {
        buffer_append_text(report->text,
                           sample_table_has_waits(&report->query->table)
                               ? "No thread waited for I/O.\n"
                               : "The recording does not say which threads waited.\n");
    }
    append_totals(report, traffic, &traffic->devices, "devices");
    append_totals(report, traffic, &traffic->peers, "peers");
    if (traffic->requests.rows.count) {
        buffer_format(
            report->text, "\nDisk requests: %s to read %s bytes, %s to write %s bytes\n",
            number_count(traffic->reads.samples).text, number_count(traffic->reads.bytes).text,
            number_count(traffic->writes.samples).text, number_count(traffic->writes.bytes).text);
        append_rows(report, traffic, traffic->requests.rows.items, traffic->requests.rows.count);
    }
    if (active < traffic->waits.rows.count) {
        buffer_append_text(report->text, "\nIdle: threads that had nothing to do\n");
        append_rows(report, traffic, traffic->waits.rows.items + active,
                    traffic->waits.rows.count - active);
    }
}

static const struct wait_group *row_at(const struct traffic *traffic, size_t index)
{
    size_t waits = traffic->waits.rows.count;
    return index < waits ? &traffic->waits.rows.items[index]
                         : &traffic->requests.rows.items[index - waits];
}

static void write_count(struct json *json, const struct report *report, const char *key,
                        uint64_t count)
{
    if (sample_table_has_requests(&report->query->table))
        json_integer(json, key, count);
    else
        json_literal(json, key, "null");
}

static void write_json(const struct report *report, const struct traffic *traffic,
                       const struct table *table, size_t count)
{
    struct json json = wait_json_begin(report, count);
    write_count(&json, report, "disk_reads", traffic->reads.samples);
    write_count(&json, report, "disk_read_bytes", traffic->reads.bytes);
    write_count(&json, report, "disk_writes", traffic->writes.samples);
    write_count(&json, report, "disk_write_bytes", traffic->writes.bytes);
    json_open(&json, "rows", '[');
    for (size_t index = 0; index < MIN(count, report->limit); index++) {
        json_open(&json, NULL, '{');
        table_append_json_cells(table, index, &json);
        wait_json_stacks(&json, "stacks", &report->query->waits, row_at(traffic, index));
        json_close(&json, '}');
    }
    json_close(&json, ']');
    CLEANUP(table_deinit) struct table devices = total_table(report, traffic, &traffic->devices);
    CLEANUP(table_deinit) struct table peers = total_table(report, traffic, &traffic->peers);
    table_append_json(&devices, "devices", &json);
    table_append_json(&peers, "peers", &json);
    json_close(&json, '}');
}

static struct error *show(const struct report *report)
{
    CLEANUP(traffic_deinit) struct traffic traffic;
    traffic_init(&traffic, &report->query->waits);
    if (report->format == TABLE_TEXT) {
        write_text(report, &traffic);
        return NULL;
    }
    size_t count = traffic.waits.rows.count + traffic.requests.rows.count;
    CLEANUP(table_deinit) struct table table = REPORT_TABLE(report, columns);
    for (size_t index = 0; index < MIN(count, report->limit); index++)
        add_row(&table, &report->query->waits, &traffic, row_at(&traffic, index));
    if (report->format == TABLE_CSV)
        table_append_csv(&table, report->text);
    else
        write_json(report, &traffic, &table, count);
    return NULL;
}

const struct view view_io = {
    .name = "io",
    .help = "wait time by file, device and peer",
    .text_limit = 15,
    .needs = {.other_metrics = true,
              .require = require_waits_or_requests,
              .waits = true,
              .skips_tree = true},
    .hides_system_code = wait_hides_system_code,
    .show = show,
};
