// A kernel's memory is reused once its primitive is freed, and the search for its generator comes
// some milliseconds after the sample. So a name is tied to the bytes of each page of the kernel,
// and a held sample notes the bytes of the page that it is in.
#include "runtime/onednn/onednn.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/hash.h"
#include "elf/symbol_lookup.h"
#include "runtime/known.h"
#include "runtime/onednn/search.h"

enum {
    PAGE = 4096,
    MOST_PAGES = 1 << 17,
    REST_PER_SEARCH = 30, // so that searches take at most about 3% of the time, after the first few
    FEWEST_STEPS = 256,
    MOST_STEPS = 8192,
    MOST_DOUBLINGS = 12,
};

#define LONGEST_SEARCH (100 * MILLISECOND)
#define FIRST_SEARCHES (250 * MILLISECOND)

struct kernel {
    struct script_function *function;
    uint64_t start, size;
};

// An address at which code has been met.
struct page {
    struct kernel *kernel; // the last that was found there, or null
    uint64_t contents;     // what the page held then
    uint64_t since;        // the earliest time at which it is known to have been there
    uint64_t checked;      // when the page was last compared
    bool has_changed;      // ... and differed
    bool is_contested;     // it has held other code too
    uint8_t failures;
    uint64_t next_search;
};

struct onednn {
    struct generator_classes classes;
    VECTOR(struct kernel *) kernels;
    struct map by_contents; // kernels
    struct map pages;       // by number
    uint64_t rested_at;     // when the searches so far will have been made up for
};

// ---- The binary ----

// PyTorch and TensorFlow link oneDNN in, and hide its symbols.
static bool holds_onednn(struct elf_file *binary)
{
    if (symbol_lookup_exported(binary, "dnnl_primitive_execute"))
        return true;
    struct section *dynamic = elf_file_section(binary, ".dynamic");
    for (struct cursor entries = section_read(dynamic, 0, PAGE); entries.left;) {
        uint64_t tag = cursor_u64(&entries), value = cursor_u64(&entries);
        const char *name =
            tag == DT_SONAME
                ? section_text(elf_file_section_at(binary, dynamic->header.sh_link), value)
                : NULL;
        if (name)
            return runtime_of_file(name) == RUNTIME_ONEDNN;
    }
    return false;
}

static void *recognize(struct elf_file *binary, struct error *error)
{
    (void)error;
    struct section *tables = elf_file_section(binary, ".data.rel.ro"),
                   *data = elf_file_section(binary, ".data");
    if (binary->machine != EM_X86_64 || !tables || !data || !holds_onednn(binary))
        return NULL;
    struct generator_library *library = must_allocate(1, sizeof *library);
    *library = (struct generator_library){
        .start = UINT64_MAX,
        .tables_start = tables->header.sh_addr,
        .tables_end = tables->header.sh_addr + tables->header.sh_size,
        .data_start = roundup(data->header.sh_addr, sizeof(uint64_t)),
    };
    vector_for_each (section, &binary->sections) {
        const GElf_Shdr *header = &section->header;
        if (header->sh_flags & SHF_ALLOC) {
            library->start = MIN(library->start, header->sh_addr);
            library->end = MAX(library->end, header->sh_addr + header->sh_size);
        }
        if (!strcmp(section->name, ".bss"))
            library->data_end = header->sh_addr + header->sh_size;
    }
    library->data_end = MAX(library->data_end, library->data_start);
    return library;
}

static void *attach(const void *layout, uint64_t bias)
{
    const struct generator_library *own = layout;
    struct onednn *onednn = must_allocate(1, sizeof *onednn);
    onednn->classes.library = (struct generator_library){
        own->start + bias,      own->end + bias,        own->tables_start + bias,
        own->tables_end + bias, own->data_start + bias, own->data_end + bias,
    };
    return onednn;
}

static void forget_kernels(struct onednn *onednn)
{
    vector_for_each (kernel, &onednn->kernels) {
        free((*kernel)->function);
        free(*kernel);
    }
    map_for_each (entry, &onednn->pages)
        free(entry->pointer);
    vector_deinit(&onednn->kernels);
    map_deinit(&onednn->by_contents);
    map_deinit(&onednn->pages);
}

static void detach(void *state)
{
    struct onednn *onednn = state;
    forget_kernels(onednn);
    generator_classes_deinit(&onednn->classes);
    free(onednn);
}

// ---- Kernels ----

static bool is_in_library(const struct onednn *onednn, uint64_t address)
{
    return address >= onednn->classes.library.start && address < onednn->classes.library.end;
}

// A hash of a page's address and bytes, or 0.
static uint64_t read_contents(struct remote *memory, uint64_t address)
{
    uint8_t bytes[PAGE];
    return remote_read(memory, address / PAGE * PAGE, bytes, PAGE)
               ? (hash_bytes(bytes, PAGE) ^ hash_number(address / PAGE)) | 1
               : 0;
}

static bool note_contents(void *state, struct remote *memory, const struct runtime_thread *thread,
                          struct script_stack *stack)
{
    if (!is_in_library(state, thread->pc))
        stack->evidence = read_contents(memory, thread->pc);
    return true;
}

static struct page *page_at(struct onednn *onednn, uint64_t address)
{
    struct page *page = map_get_pointer(&onednn->pages, address / PAGE);
    if (!page)
        map_put_pointer(&onednn->pages, address / PAGE, page = must_allocate(1, sizeof *page));
    return page;
}

// The generator is read again after its code, in case it was freed meanwhile.
static void add_kernel(struct onednn *onednn, struct remote *memory,
                       const struct generator *generator)
{
    size_t count = howmany(generator->code_size, PAGE);
    AUTO_FREE uint64_t *contents = must_allocate(count, sizeof *contents);
    for (size_t i = 0; i < count; i++)
        if (!(contents[i] = read_contents(memory, generator->code + i * PAGE)))
            return;
    const struct page *first = page_at(onednn, generator->code);
    if (first->kernel && first->kernel->size == generator->code_size &&
        first->contents == contents[0] && !first->has_changed &&
        page_at(onednn, generator->code + generator->code_size - 1)->contents ==
            contents[count - 1])
        return;
    uint64_t now = clock_now();
    remote_reset(memory, now + LONGEST_SEARCH);
    struct generator again;
    uint64_t vtable = remote_u64(memory, generator->address);
    if (!generator_may_be_vtable(&onednn->classes, vtable) ||
        !generator_read(&onednn->classes, memory, generator->address, vtable, &again) ||
        again.code != generator->code || again.code_size != generator->code_size ||
        strcmp(again.name, generator->name) != 0)
        return;

    struct kernel *kernel = must_allocate(1, sizeof *kernel);
    *kernel = (struct kernel){script_function_create(generator->name, ""), generator->code,
                              generator->code_size};
    vector_push(&onednn->kernels, kernel);
    for (size_t i = 0; i < count; i++) {
        struct page *page = page_at(onednn, kernel->start + i * PAGE);
        *page = (struct page){kernel, contents[i], now, now,
                              .is_contested = page->is_contested || page->kernel};
        map_put_pointer(&onednn->by_contents, contents[i], kernel);
    }
}

static void search(struct onednn *onednn, struct remote *memory,
                   const struct runtime_thread *thread, const struct runtime_walk *walk,
                   size_t host, struct page *page)
{
    uint64_t start = clock_now();
    if (thread->time < page->next_search ||
        onednn->rested_at > start + FIRST_SEARCHES * REST_PER_SEARCH)
        return;
    page->next_search = thread->time + (MILLISECOND << page->failures);
    // Another sample's stack is often a better start than a longer search from this one.
    struct generator_search request = {&onednn->classes,
                                       memory,
                                       thread,
                                       walk,
                                       host,
                                       .most_steps =
                                           MIN(FEWEST_STEPS << page->failures, MOST_STEPS)};
    page->failures += page->failures < MOST_DOUBLINGS;
    generator_search_run(&request);
    for (size_t i = request.found.count; i-- && clock_now() - start < LONGEST_SEARCH;)
        add_kernel(onednn, memory, &request.found.items[i]);
    vector_deinit(&request.found);
    onednn->rested_at = MAX(onednn->rested_at, start) + (clock_now() - start) * REST_PER_SEARCH;
}

// `contents` is what the frame's page held at the sample, or 0 if that is unknown.
static struct kernel *find_kernel(struct onednn *onednn, struct remote *memory,
                                  const struct runtime_thread *thread,
                                  const struct runtime_walk *walk, size_t host, uint64_t contents)
{
    uint64_t address = unwind_frame_address(&walk->frames[host]);
    struct page *page = page_at(onednn, address);
    if (page->kernel && page->checked < thread->time) {
        uint64_t now = clock_now(), current = read_contents(memory, address);
        if (current) {
            page->checked = now;
            page->has_changed = current != page->contents;
            page->is_contested |= page->has_changed;
        }
    }
    if ((!page->kernel || page->has_changed) && !map_get(&onednn->by_contents, contents))
        search(onednn, memory, thread, walk, host, page);
    if (!contents)
        return !page->is_contested && page->since <= thread->time && thread->time <= page->checked
                   ? page->kernel
                   : NULL;
    if (contents == page->contents)
        page->since = MIN(page->since, thread->time);
    else
        page->is_contested |= page->kernel != NULL;
    return map_get_pointer(&onednn->by_contents, contents);
}

// Directly, or through another kernel. Other generated code is not worth a search.
static bool is_called_by_library(const struct onednn *onednn, const struct runtime_walk *walk,
                                 size_t host)
{
    for (size_t i = host + 1; i < MIN(walk->depth, host + 3); i++)
        if (is_in_library(onednn, walk->frames[i].pc))
            return true;
    return false;
}

static bool name_frames(void *state, struct remote *memory, const struct runtime_thread *thread,
                        const struct runtime_walk *walk, struct script_stack *stack)
{
    struct onednn *onednn = state;
    if (onednn->pages.count + onednn->by_contents.count + onednn->kernels.count > MOST_PAGES)
        forget_kernels(onednn);
    for (size_t i = 0; i < walk->depth; i++) {
        if (!runtime_is_unnamed(walk, i))
            continue;
        uint64_t address = unwind_frame_address(&walk->frames[i]);
        uint64_t contents = address / PAGE == thread->pc / PAGE ? stack->evidence : 0;
        const struct kernel *kernel = is_called_by_library(onednn, walk, i)
                                          ? find_kernel(onednn, memory, thread, walk, i, contents)
                                          : map_get_pointer(&onednn->by_contents, contents);
        if (!kernel || address - kernel->start >= kernel->size)
            continue;
        const struct page *page = page_at(onednn, address);
        bool is_loaded = page->kernel == kernel && !page->has_changed;
        script_stack_add(stack, kernel->function,
                         (struct script_frame){
                             .is_host = true,
                             .is_placed = true,
                             .host = i,
                             .code_start = is_loaded ? kernel->start : 0,
                             .code_size = is_loaded ? kernel->size : 0,
                         });
    }
    return true;
}

const struct runtime onednn_runtime = {
    .name = "oneDNN",
    .recognize = recognize,
    .attach = attach,
    .detach = detach,
    .read = note_contents,
    .complete = name_frames,
    .only_names = true,
};
