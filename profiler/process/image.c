#include "process/image.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "process/salvage.h"

#define IDLE_LIFE (20 * SECOND)

// Binaries held open. Past this, or a quarter of the descriptor limit, idle ones go at once.
#define MAX_HELD 512

static struct image *new_image(struct images *images, enum image_kind kind, const char *name,
                               struct object *object)
{
    struct image *image = must_allocate(1, sizeof *image);
    image->kind = object ? IMAGE_BINARY : kind;
    image->name = must_duplicate(name);
    image->object = object;
    image->runtime = object ? jit_runtime_of(name) : JIT_UNKNOWN;
    image->serial = ++images->last_serial;
    images->held_descriptors += object != NULL;
    return image;
}

static void free_image(struct images *images, struct image *image)
{
    if (!image)
        return;
    images->held_descriptors -= image->object != NULL;
    object_release(image->object);
    free(image->name);
    free(image);
}

void images_init(struct images *images, const struct debug_search *debug_search)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    *images = (struct images){.debug_search = debug_search};
    images->descriptor_budget = limit.rlim_cur / 4 < MAX_HELD ? limit.rlim_cur / 4 : MAX_HELD;
    images->anonymous = new_image(images, IMAGE_GENERATED, "", NULL);
}

void images_deinit(struct images *images)
{
    map_for_each (entry, &images->by_file)
        free_image(images, entry->pointer);
    vector_for_each (image, &images->displaced)
        free_image(images, *image);
    free_image(images, images->anonymous);
    free_image(images, images->vdso);
    map_deinit(&images->by_file);
    vector_deinit(&images->displaced);
}

static void free_idle(struct images *images, uint64_t now, uint64_t life)
{
    struct map kept = {0};
    map_for_each (entry, &images->by_file) {
        struct image *image = entry->pointer;
        if (image->users || !image->idle_since)
            image->idle_since = image->users ? 0 : now;
        if (!image->users && now - image->idle_since >= life)
            free_image(images, image);
        else
            map_put_pointer(&kept, entry->key, image);
    }
    map_deinit(&images->by_file);
    images->by_file = kept;

    for (size_t i = images->displaced.count; i--;) {
        if (!images->displaced.items[i]->users) {
            free_image(images, images->displaced.items[i]);
            images->displaced.items[i] = images->displaced.items[--images->displaced.count];
        }
    }
}

void images_sweep(struct images *images, uint64_t now)
{
    free_idle(images, now, IDLE_LIFE);
}

// The kernel backs shared and huge anonymous memory with files of its own.
static bool is_anonymous(const struct mapping *mapping)
{
    return !mapping->inode || text_starts_with(mapping->path, "/dev/zero") ||
           text_starts_with(mapping->path, "/anon_hugepage") ||
           text_starts_with(mapping->path, "/SYSV");
}

static struct image *find_vdso(struct images *images, const struct mapping *mapping)
{
    if (mapping->end <= UINT32_MAX) // a 32-bit process's, which is not ours
        return NULL;
    if (!images->vdso) {
        struct viewpoint *own = viewpoint_own();
        int descriptor = binary_open_vdso();
        struct object *object =
            descriptor < 0 ? NULL : object_create(descriptor, "[vdso]", own, images->debug_search);
        images->vdso = new_image(images, IMAGE_MISSING, "[vdso]", object);
        viewpoint_release(own);
    }
    return images->vdso;
}

static bool may_be_binary(const struct mapper *mapper, const struct mapping *mapping)
{
    char magic[SELFMAG];
    return mapping->offset ||
           (target_memory_read(mapper->memory, mapping->start, magic, SELFMAG) == SELFMAG &&
            !memcmp(magic, ELFMAG, SELFMAG));
}

static struct image *open_image(struct images *images, const struct mapper *mapper,
                                const struct mapping *mapping)
{
    AUTO_FREE char *memfd_name = mapping_memfd_name(mapping);
    if (memfd_name && !may_be_binary(mapper, mapping))
        return new_image(images, IMAGE_GENERATED, memfd_name, NULL);
    if (images->held_descriptors >= images->descriptor_budget)
        free_idle(images, mapper->time, 0);

    AUTO_FREE char *path = mapping_file_path(mapping);
    int descriptor = mapping->inode ? binary_open(mapper, mapping) : -1;
    int failure = errno;
    bool is_other = descriptor >= 0;
    if (descriptor < 0)
        descriptor = salvage_binary(mapper->memory, mapping, &is_other);
    struct object *object =
        descriptor < 0 ? NULL
                       : object_create(descriptor, path, mapper->viewpoint, images->debug_search);
    if (!object && (is_other || memfd_name))
        return new_image(images, IMAGE_GENERATED, memfd_name ? memfd_name : "", NULL);
    struct image *image = new_image(images, IMAGE_MISSING, path, object);
    image->failure = mapping->inode ? failure : 0;
    return image;
}

// Whether a file of the same device, inode and path is still the one that `image` was made from.
static bool is_current(const struct image *image, const struct mapping *mapping)
{
    if (image->kind == IMAGE_MISSING)
        return false;
    // An inode that is not held open can be reused once no process maps it.
    bool is_held =
        image->object && (uint32_t)image->object->stamp.status.st_ino == (uint32_t)mapping->inode;
    return is_held ? object_is_intact(image->object) : image->users > 0;
}

// The layers of an overlay file system each number their own inodes, under one device.
static uint64_t file_key(const struct mapping *mapping)
{
    return hash_number(hash_bytes(mapping->path, mapping_path_length(mapping)) ^ mapping->device) ^
           mapping->inode;
}

bool images_must_open(const struct images *images, const struct mapping *mapping)
{
    if (is_anonymous(mapping) || text_starts_with(mapping->path, "/memfd:"))
        return false;
    const struct image *known = map_get_pointer(&images->by_file, file_key(mapping));
    return !known || !is_current(known, mapping);
}

bool images_must_make_room(const struct images *images, const struct mapping *mapping)
{
    return images->held_descriptors >= images->descriptor_budget &&
           images_must_open(images, mapping);
}

static struct image *find_file(struct images *images, const struct mapper *mapper,
                               const struct mapping *mapping)
{
    uint64_t key = file_key(mapping);
    struct image *known = map_get_pointer(&images->by_file, key);
    if (known && is_current(known, mapping))
        return known;
    if (known) {
        map_remove(&images->by_file, key);
        vector_push(&images->displaced, known);
    }
    struct image *image = open_image(images, mapper, mapping);
    map_put_pointer(&images->by_file, key, image);
    return image;
}

struct image *images_find_binary(struct images *images, const struct mapper *mapper,
                                 const struct mapping *mapping)
{
    struct image *image = is_anonymous(mapping) ? NULL : find_file(images, mapper, mapping);
    return image && image->object ? image : NULL;
}

struct image *images_find(struct images *images, const struct mapper *mapper,
                          const struct mapping *mapping, uint64_t *bias)
{
    bool is_vdso = !mapping->inode && !strcmp(mapping->path, "[vdso]");
    *bias = 0;
    if (!is_vdso && is_anonymous(mapping))
        return images->anonymous;
    struct image *image = is_vdso ? find_vdso(images, mapping) : NULL;
    if (!image)
        image = find_file(images, mapper, mapping);

    uint64_t address = mapping->offset;
    // A binary's data that has been made executable holds code that is not the binary's.
    if (image->object &&
        !object_address_of(image->object, mapping->offset, mapping->end - mapping->start, &address))
        return images->anonymous;
    *bias = mapping->start - address;
    return image;
}
