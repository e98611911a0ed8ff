#include "elf/frame_tables.h"

#include "base/clock.h"
#include "elf/debug_search.h"

// Enough for a local disk on a busy machine, so that even the first samples have its tables. A
// download is not waited for.
#define SEARCH_TIMEOUT (500 * MILLISECOND)

static Elf *open_debug_file(void *context)
{
    struct binary *binary = context;
    binary->awaits_debug_file = debug_search_run(binary, SEARCH_TIMEOUT) != SEARCH_DONE;
    if (!binary->awaits_debug_file)
        binary->debug_file = elf_file_create(binary->debug_descriptor, NULL);
    return binary->debug_file ? binary->debug_file->elf : NULL;
}

struct unwind_tables *frame_tables_of(struct binary *binary)
{
    if (!binary->tables)
        binary->tables =
            must_have(unwind_tables_create(binary->file->elf, open_debug_file, binary));
    return binary->tables;
}

bool frame_tables_update(struct binary *binary)
{
    return binary->awaits_debug_file && binary->search_state == SEARCH_DONE &&
           unwind_tables_retry_debug_file(binary->tables);
}
