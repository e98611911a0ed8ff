#include "elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/compat.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "elf/inflater.h"

enum {
    BLOCK_SIZE = 4 << 10,
    LARGE_READ = 64 << 10,
    INFLATING_GRAIN = 16 << 10,
    INFLATING_STEP = 256 << 10,
    SMALL_SECTION = 2 << 20,
    PIECEMEAL_READS = 32,
    TEXT_LIMIT = 1 << 20,
    MINI_DEBUG_LIMIT = 16 << 20, // compressed
    ZSTD_COMPRESSED = 2,         // ELFCOMPRESS_ZSTD, which older C libraries lack
};

#define DECOMPRESSED_LIMIT (UINT64_C(4) << 30)

static uint64_t hash_first_page(int descriptor)
{
    // The type of the note, NT_GNU_BUILD_ID, and its owner.
    static const char note[] = "\3\0\0\0GNU";
    char head[4096];
    ssize_t size = pread(descriptor, head, sizeof head, 0);
    return size > 0 && memmem(head, size, note, sizeof note) ? hash_bytes(head, size) : 0;
}

bool file_stamp_matches(const struct file_stamp *stamp, int descriptor, uint64_t *written)
{
    struct stat now;
    if (fstat(descriptor, &now) != 0 || now.st_size != stamp->status.st_size)
        return false;
    uint64_t date = clock_from_timespec(now.st_mtim);
    if (written)
        *written = date;
    return date == clock_from_timespec(stamp->status.st_mtim) ||
           (stamp->first_page_hash && stamp->first_page_hash == hash_first_page(descriptor));
}

static void read_section_headers(struct elf_file *file)
{
    size_t names;
    struct section section = {.file = file};
    if (elf_getshdrstrndx(file->elf, &names) != 0)
        return;
    for (size_t i = 0; gelf_getshdr(elf_getscn(file->elf, i), &section.header); i++) {
        section.name = elf_strptr(file->elf, names, section.header.sh_name) ?: "";
        vector_push(&file->sections, section);
    }
}

static bool read_headers(struct elf_file *file)
{
    GElf_Ehdr header;
    if (!gelf_getehdr(file->elf, &header) || header.e_ident[EI_DATA] != ELFDATA2LSB)
        return false;
    file->type = header.e_type;
    file->machine = header.e_machine;
    file->word_size = header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
    read_section_headers(file);
    return true;
}

struct elf_file *elf_file_create(int descriptor, const struct file_stamp *stamp)
{
    struct elf_file *file = must_allocate(1, sizeof *file);
    file->descriptor = descriptor;
    if (stamp)
        file->stamp = *stamp;
    else if (fstat(descriptor, &file->stamp.status) == 0)
        file->stamp.first_page_hash = hash_first_page(descriptor);
    // Read, not mapped: a mapped file that its owner truncates would kill us with SIGBUS.
    elf_version(EV_CURRENT);
    file->elf = elf_begin(descriptor, ELF_C_READ, NULL);
    if (read_headers(file) && file_stamp_matches(&file->stamp, descriptor, NULL))
        return file;
    elf_file_destroy(file);
    return NULL;
}

struct elf_file *elf_file_over(void *image, size_t size)
{
    struct elf_file *file = must_allocate(1, sizeof *file);
    *file = (struct elf_file){.descriptor = -1, .image = image, .stamp.status.st_size = size};
    elf_version(EV_CURRENT);
    file->elf = elf_memory(image, size);
    if (read_headers(file))
        return file;
    elf_file_destroy(file);
    return NULL;
}

struct elf_file *elf_file_adopt(int descriptor)
{
    struct elf_file *file = descriptor >= 0 ? elf_file_create(descriptor, NULL) : NULL;
    if (file)
        file->owns_descriptor = true;
    else
        close_indirect(&descriptor);
    return file;
}

void elf_file_destroy(struct elf_file *file)
{
    if (!file)
        return;
    vector_for_each (section, &file->sections) {
        if (section->inflater ? section->bytes != NULL : section->has_block != NULL)
            munmap(section->bytes, section->size);
        inflater_destroy(section->inflater);
        free(section->has_block);
    }
    elf_end(file->elf);
    elf_file_detach(file);
    vector_deinit(&file->sections);
    free(file);
}

void elf_file_detach(struct elf_file *file)
{
    if (file->owns_descriptor)
        close_indirect(&file->descriptor);
    file->descriptor = -1;
}

struct cursor elf_file_build_id(struct elf_file *file)
{
    const void *bytes = "";
    ssize_t size = dwelf_elf_gnu_build_id(file->elf, &bytes);
    return cursor_over(bytes, MAX(size, 0));
}

bool elf_file_segment(struct elf_file *file, size_t index, GElf_Phdr *segment)
{
    return gelf_getphdr(file->elf, index, segment);
}

struct elf_file *elf_file_open_mini_debug(struct elf_file *file)
{
    struct section *section = elf_file_section(file, ".gnu_debugdata");
    if (!section || section_size(section) > MINI_DEBUG_LIMIT)
        return NULL;
    struct cursor packed = section_read_all(section);
    AUTO_CLOSE int descriptor = file_create_in_memory("debugdata", packed.next, packed.left);
    Elf *elf = dwelf_elf_begin(descriptor); // which decompresses it
    size_t size;
    const char *bytes = elf_kind(elf) == ELF_K_ELF ? elf_rawfile(elf, &size) : NULL;
    int unpacked = bytes ? file_create_in_memory("debugdata", bytes, size) : -1;
    elf_end(elf);
    return elf_file_adopt(unpacked);
}

struct section *elf_file_section_at(struct elf_file *file, size_t index)
{
    if (!file || index >= file->sections.count)
        return NULL;
    struct section *section = &file->sections.items[index];
    const GElf_Shdr *header = &section->header;
    uint64_t file_size = file->stamp.status.st_size;
    bool has_contents = header->sh_type != SHT_NOBITS && header->sh_size &&
                        header->sh_offset <= file_size &&
                        header->sh_size <= file_size - header->sh_offset;
    return has_contents ? section : NULL;
}

// .zdebug_NAME is the older way to mark a compressed .debug_NAME, and Go's until 1.18.
static bool has_gnu_compression(const struct section *section)
{
    return text_starts_with(section->name, ".zdebug");
}

struct section *elf_file_section(struct elf_file *file, const char *name)
{
    for (size_t i = file ? file->sections.count : 0; i-- > 0;) {
        const struct section *section = &file->sections.items[i];
        if (has_gnu_compression(section) ? !strcmp(section->name + 2, name + 1)
                                         : !strcmp(section->name, name))
            return elf_file_section_at(file, i);
    }
    return NULL;
}

bool section_copy(struct section *section, uint64_t offset, void *bytes, size_t size)
{
    if (!section || offset > section->header.sh_size || size > section->header.sh_size - offset)
        return false;
    if (section->file->image)
        return memcpy(bytes, section->file->image + section->header.sh_offset + offset, size);
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(section->file->descriptor, (uint8_t *)bytes + done, size - done,
                            section->header.sh_offset + offset + done);
        if (got <= 0)
            return false;
        done += got;
    }
    return file_stamp_matches(&section->file->stamp, section->file->descriptor, NULL);
}

static bool copy_for_inflater(void *section, uint64_t offset, void *bytes, size_t size)
{
    return section_copy(section, offset, bytes, size);
}

// Returns the decompressed size, or 0.
static uint64_t open_compressed(struct section *section)
{
    size_t word_size = section->file->word_size;
    uint8_t header[sizeof(Elf64_Chdr)];
    size_t header_size = has_gnu_compression(section) ? 12 : 3 * word_size;
    if (!section_copy(section, 0, header, header_size))
        return 0;
    struct cursor cursor = cursor_over(header, header_size);
    uint32_t type = ELFCOMPRESS_ZLIB;
    uint64_t size;
    if (has_gnu_compression(section)) {
        cursor_bytes(&cursor, strlen("ZLIB"));
        size = __builtin_bswap64(cursor_u64(&cursor));
    } else {
        type = cursor_number(&cursor, word_size);
        size = cursor_number(&cursor, word_size);
    }
    if ((type != ELFCOMPRESS_ZLIB && type != ZSTD_COMPRESSED) || size > DECOMPRESSED_LIMIT)
        return 0;
    section->inflater =
        inflater_create(type == ZSTD_COMPRESSED ? INFLATE_ZSTD : INFLATE_ZLIB, copy_for_inflater,
                        section, header_size, section->header.sh_size);
    return size;
}

uint64_t section_size(struct section *section)
{
    if (!section)
        return 0;
    if (section->is_open)
        return section->size;
    section->is_open = true;
    bool is_compressed =
        (section->header.sh_flags & SHF_COMPRESSED) || has_gnu_compression(section);
    if (section->file->image && !is_compressed) {
        section->bytes = section->file->image + section->header.sh_offset;
        return section->size = section->header.sh_size;
    }
    uint64_t size = is_compressed ? open_compressed(section) : section->header.sh_size;
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED)
        return 0;
    // A compressed section is filled from its start. In a plain one, a string would take 2 MiB.
    madvise(bytes, size, is_compressed ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    if (!is_compressed)
        section->has_block = must_allocate(howmany(size, BLOCK_SIZE), sizeof(bool));
    section->bytes = bytes;
    return section->size = size;
}

// One call maps many pages for little more than half the cost of their faults.
static uint8_t *prepare_room(struct section *section, uint64_t offset, uint64_t size)
{
    if (size >= LARGE_READ)
        memory_advise(section->bytes + offset, size, MADV_POPULATE_WRITE);
    return section->bytes + offset;
}

static bool fill_plain(struct section *section, uint64_t from, uint64_t to)
{
    // Once reads have fallen all over a small section, the rest is cheaper in one go.
    if (section->size <= SMALL_SECTION && section->reads == PIECEMEAL_READS) {
        section->reads++;
        fill_plain(section, 0, section->size);
    }
    for (uint64_t block = from / BLOCK_SIZE; section->has_block && block * BLOCK_SIZE < to;
         block++) {
        uint64_t end = block;
        while (end * BLOCK_SIZE < to && !section->has_block[end])
            end++;
        if (end == block)
            continue;
        uint64_t offset = block * BLOCK_SIZE, size = MIN(end * BLOCK_SIZE, section->size) - offset;
        if (!section_copy(section, offset, prepare_room(section, offset, size), size))
            return false;
        memset(section->has_block + block, true, end - block);
        section->reads++;
        block = end;
    }
    return true;
}

// A step at a time, since a damaged header can claim any size.
static bool fill_compressed(struct section *section, uint64_t to)
{
    uint64_t end = MIN(roundup(to, INFLATING_GRAIN), section->size);
    while (to > section->produced) {
        size_t wanted = MIN(end - section->produced, INFLATING_STEP);
        size_t got = inflater_read(section->inflater,
                                   prepare_room(section, section->produced, wanted), wanted);
        section->produced += got;
        if (got < wanted)
            break;
    }
    return to <= section->produced;
}

struct cursor section_read(struct section *section, uint64_t offset, uint64_t size)
{
    uint64_t whole = section_size(section);
    if (offset < whole) {
        size = MIN(size, whole - offset);
        if (section->inflater ? fill_compressed(section, offset + size)
                              : fill_plain(section, offset, offset + size))
            return cursor_over(section->bytes + offset, size);
    }
    return (struct cursor){.next = (const uint8_t *)"", .failed = true};
}

struct cursor section_skim(struct section *section, uint64_t offset, uint64_t size,
                           struct buffer *scratch)
{
    if (size > BLOCK_SIZE && size <= section_size(section) && !section->inflater) {
        uint8_t *bytes = buffer_reserve(scratch, size);
        if (section_copy(section, offset, bytes, size))
            return cursor_over(bytes, size);
    }
    return section_read(section, offset, size);
}

const char *section_text(struct section *section, uint64_t offset)
{
    for (size_t size = BLOCK_SIZE - offset % BLOCK_SIZE; size <= TEXT_LIMIT; size += BLOCK_SIZE) {
        struct cursor cursor = section_read(section, offset, size);
        if (memchr(cursor.next, '\0', cursor.left))
            return (const char *)cursor.next;
        if (cursor.left < size)
            break;
    }
    return NULL;
}
