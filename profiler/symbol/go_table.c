#include "symbol/go_table.h"

// Everything is counted in fields of 32 bits.
enum {
    FIELD_SIZE = 4,

    // A row of the index of functions.
    ROW_START = 0,
    ROW_RECORD,
    ROW_FIELDS,

    // A function's record. It is followed by the offsets of its further tables of values, and then
    // by those of its data.
    RECORD_NAME = 1,
    RECORD_FILES = 5,
    RECORD_LINES,
    RECORD_TABLE_COUNT,
    RECORD_UNIT,
    TABLE_OF_CALLS = 2,
    DATA_OF_CALLS = 3,
};

enum {
    STEP_LIMIT = 1 << 22, // through all the tables of values, for one address
    STEP_SIZE_LIMIT = 10,
    READ_SIZE = 512,
};

static const struct layout {
    uint8_t record_fields; // the last field's top byte is nfuncdata
    uint8_t call_fields, call_name, call_site;
} layout_1_18 = {10, 5, 3, 4}, layout_1_20 = {11, 4, 1, 2};

// The function that one search is in.
struct search {
    const struct go_module *module;
    const struct layout *layout;
    struct go_place record;
    uint32_t steps;
};

static uint32_t read_field(struct go_place place, uint64_t index)
{
    return section_number(place.section, place.offset + index * FIELD_SIZE, FIELD_SIZE);
}

static const char *read_text(struct go_place place, uint32_t offset)
{
    const char *text = section_text(place.section, place.offset + offset);
    return text && *text ? text : NULL;
}

// The value, `distance` bytes into the function, of the table that a field of its record points at;
// or -1. A table is pairs of a change to the value and the length of the code that then has it.
static int32_t find_value(struct search *search, uint64_t field, uint64_t distance)
{
    uint64_t offset = read_field(search->record, field), end = 0;
    uint32_t value = -1;
    struct cursor cursor = {0};
    for (bool is_first = true; offset && search->steps++ < STEP_LIMIT; is_first = false) {
        if (cursor.left < STEP_SIZE_LIMIT)
            cursor = go_place_read(search->module->pc_values, offset, READ_SIZE);
        size_t available = cursor.left;
        int64_t change = cursor_signed_varint(&cursor);
        end += cursor_varint(&cursor) * search->module->pc_quantum;
        if (cursor.failed || (!change && !is_first))
            break;
        value += change;
        if (distance < end)
            return value;
        offset += available - cursor.left;
    }
    return -1;
}

static void find_position(struct search *search, uint64_t distance, struct debug_function *function)
{
    const struct go_module *module = search->module;
    int32_t file = find_value(search, RECORD_FILES, distance);
    int32_t line = find_value(search, RECORD_LINES, distance);
    uint64_t unit = read_field(search->record, RECORD_UNIT);
    bool is_known = file >= 0 && line >= 0;
    function->file =
        is_known ? read_text(module->files, read_field(module->units, unit + file)) : NULL;
    function->line = is_known ? line : 0;
}

// The function's array of inlined calls.
static struct go_place find_calls(const struct search *search)
{
    uint64_t fields = search->layout->record_fields;
    uint32_t table_count = read_field(search->record, RECORD_TABLE_COUNT);
    uint32_t data_count = read_field(search->record, fields - 1) >> 24;
    uint32_t offset = read_field(search->record, fields + table_count + DATA_OF_CALLS);
    if (table_count <= TABLE_OF_CALLS || data_count <= DATA_OF_CALLS || offset == UINT32_MAX)
        return (struct go_place){0};
    struct go_place data = search->module->function_data;
    return (struct go_place){data.section, data.offset + offset};
}

// Each inlined call names an instruction of its caller that has the position of the call.
static void add_calls(struct search *search, uint64_t distance, struct debug_function *function,
                      struct call_sink *calls)
{
    const struct layout *layout = search->layout;
    struct go_place array = find_calls(search);
    find_position(search, distance, function);
    // A caller comes before its calls in the array, so a damaged one cannot loop.
    for (int32_t inner = INT32_MAX; array.section;) {
        int32_t index = find_value(search, layout->record_fields + TABLE_OF_CALLS, distance);
        if (index < 0 || index >= inner)
            break;
        inner = index;
        uint64_t call = (uint64_t)index * layout->call_fields;
        const char *name =
            read_text(search->module->names, read_field(array, call + layout->call_name));
        if (name)
            calls->add(calls, &(struct debug_function){name, NAME_GO, 0, 0, function->file,
                                                       function->line});
        distance = read_field(array, call + layout->call_site);
        find_position(search, distance, function);
    }
}

static uint64_t start_of(const struct go_module *module, uint64_t row)
{
    return module->text + read_field(module->functions, row * ROW_FIELDS + ROW_START);
}

struct debug_function go_table_find(const struct go_module *module, uint64_t address,
                                    struct call_sink *calls)
{
    // One more row holds the end of the last function.
    uint64_t low = 0, high = module->function_count;
    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;
        if (start_of(module, middle) <= address)
            low = middle;
        else
            high = middle;
    }
    struct search search = {module, module->is_before_1_20 ? &layout_1_18 : &layout_1_20,
                            module->functions, 0};
    search.record.offset += read_field(module->functions, low * ROW_FIELDS + ROW_RECORD);
    uint64_t start = start_of(module, low), end = start_of(module, low + 1);
    const char *name = read_text(module->names, read_field(search.record, RECORD_NAME));
    if (address < start || address >= end || !name)
        return (struct debug_function){0};
    struct debug_function function = {name, NAME_GO, start, end - start, NULL, 0};
    add_calls(&search, address - start, &function, calls);
    return function;
}
