#include "runtime/ruby/layout.h"

#include <sys/param.h>

#include "elf/symbol_lookup.h"

enum {
    NEIGHBOURHOOD = 256, // bytes, to either side
    LARGEST_SEARCH = 1 << 20,
    LARGEST_INDEX = 16 << 20,
};

static const struct ruby_layout layouts[] = {
#include "runtime/ruby/layouts.inc"
};

const struct ruby_layout *ruby_layout_of(unsigned major, unsigned minor)
{
    array_for_each (layout, layouts)
        if (layout->major == major && layout->minor == minor)
            return layout;
    return NULL;
}

static void refuse_version(unsigned major, unsigned minor, struct error *error)
{
    CLEANUP(buffer_deinit) struct buffer known = {0};
    array_for_each (layout, layouts)
        buffer_append_format(&known, "%s%u.%u", known.size ? ", " : "", layout->major,
                             layout->minor);
    error_set(error,
              "Ruby %u.%u cannot be read, so only its native frames are shown. flamewalk knows %s.",
              major, minor, buffer_text(&known));
}

static struct ruby_range range_of(const struct section *section)
{
    return section ? (struct ruby_range){section->header.sh_addr, section->header.sh_size}
                   : (struct ruby_range){0};
}

// Newer versions do not export it, but do export a variable that is defined beside it.
static struct ruby_range find_vm(struct elf_file *file)
{
    uint64_t address = symbol_lookup(file, "ruby_current_vm_ptr");
    if (address)
        return (struct ruby_range){address, sizeof address};
    address = symbol_lookup_exported(file, "rb_block_param_proxy");
    return (struct ruby_range){address - NEIGHBOURHOOD, address ? 2 * NEIGHBOURHOOD : 0};
}

static struct ruby_range find_symbols(struct elf_file *file)
{
    uint64_t address = symbol_lookup(file, "ruby_global_symbols");
    if (address)
        return (struct ruby_range){address, sizeof address};
    struct ruby_range data = range_of(elf_file_section(file, ".data"));
    return (struct ruby_range){data.start, MIN(data.size, LARGEST_SEARCH)};
}

struct ruby_binary *ruby_binary_find(struct elf_file *file, struct error *error)
{
    // A program that only uses the library may have a copy of its variables.
    uint64_t address = symbol_lookup_exported(file, "ruby_api_version");
    if (!address || !symbol_lookup_exported(file, "ruby_run_node"))
        return NULL;
    struct cursor version = symbol_lookup_bytes(file, address, 2 * sizeof(uint32_t));
    uint32_t major = cursor_u32(&version), minor = cursor_u32(&version);
    const struct ruby_layout *layout = ruby_layout_of(major, minor);
    if (!layout) {
        refuse_version(major, minor, error);
        return NULL;
    }

    struct section *section = elf_file_section(file, ".eh_frame_hdr");
    struct cursor index = section_read(section, 0, LARGEST_INDEX);
    struct ruby_range vm = find_vm(file);
    if (!vm.size || !index.left) {
        error_set(error, "This build of Ruby %u.%u lacks %s, so only its native frames are shown.",
                  major, minor, vm.size ? ".eh_frame_hdr" : "the symbol ruby_current_vm_ptr");
        return NULL;
    }
    struct ruby_binary *binary = must_allocate(1, sizeof *binary + index.left);
    *binary = (struct ruby_binary){
        .layout = *layout,
        .machine = file->machine,
        .vm = vm,
        .symbols = find_symbols(file),
        .text = range_of(elf_file_section(file, ".text")),
        .vm_exec = symbol_lookup(file, "rb_vm_exec"),
        .index = {range_of(section).start, index.left},
    };
    memcpy(binary->index_bytes, cursor_bytes(&index, binary->index.size), binary->index.size);
    return binary;
}
