#include "process/object.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "process/rebuilt_binary.h"

#define IDLE_TIMEOUT (20 * SECOND)

// Binaries held open. Past this, or a quarter of the descriptor limit, idle ones are closed.
#define MAX_HELD 512

static struct object *new_object(struct objects *objects, enum object_kind kind, const char *name,
                                 struct binary *binary)
{
    struct object *object = must_allocate(1, sizeof *object);
    object->kind = binary ? OBJECT_BINARY : kind;
    object->name = must_duplicate(name);
    object->binary = binary;
    object->serial = ++objects->last_serial;
    objects->held_descriptors += binary != NULL;
    objects->opened += binary != NULL;
    return object;
}

static void free_object(struct objects *objects, struct object *object)
{
    if (!object)
        return;
    objects->held_descriptors -= object->binary != NULL;
    binary_release(object->binary);
    vector_for_each (layout, &object->runtime_layouts)
        free(*layout);
    vector_deinit(&object->runtime_layouts);
    free(object->runtime_problem);
    free(object->name);
    free(object);
}

void objects_init(struct objects *objects, const struct debug_search *debug_search)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    *objects = (struct objects){.debug_search = debug_search};
    objects->descriptor_budget = limit.rlim_cur / 4 < MAX_HELD ? limit.rlim_cur / 4 : MAX_HELD;
    objects->anonymous = new_object(objects, OBJECT_GENERATED, "", NULL);
}

void objects_deinit(struct objects *objects)
{
    map_for_each (entry, &objects->by_file)
        free_object(objects, entry->pointer);
    vector_for_each (object, &objects->displaced)
        free_object(objects, *object);
    free_object(objects, objects->anonymous);
    free_object(objects, objects->vdso);
    map_deinit(&objects->by_file);
    vector_deinit(&objects->displaced);
}

static void free_idle(struct objects *objects, uint64_t now, uint64_t timeout)
{
    struct map kept = {0};
    map_for_each (entry, &objects->by_file) {
        struct object *object = entry->pointer;
        if (object->users || !object->idle_since)
            object->idle_since = object->users ? 0 : now;
        if (!object->users && now - object->idle_since >= timeout)
            free_object(objects, object);
        else
            map_put_pointer(&kept, entry->key, object);
    }
    map_deinit(&objects->by_file);
    objects->by_file = kept;

    for (size_t i = objects->displaced.count; i--;) {
        if (!objects->displaced.items[i]->users) {
            free_object(objects, objects->displaced.items[i]);
            objects->displaced.items[i] = objects->displaced.items[--objects->displaced.count];
        }
    }
}

void objects_sweep(struct objects *objects, uint64_t now)
{
    free_idle(objects, now, IDLE_TIMEOUT);
}

// The kernel backs shared and huge anonymous memory with files of its own.
static bool is_anonymous(const struct mapping *mapping)
{
    return !mapping->inode || text_starts_with(mapping->path, "/dev/zero") ||
           text_starts_with(mapping->path, "/anon_hugepage") ||
           text_starts_with(mapping->path, "/SYSV");
}

static struct object *find_vdso(struct objects *objects, const struct mapping *mapping)
{
    if (mapping->end <= UINT32_MAX) // a 32-bit process's, which is not ours
        return NULL;
    if (!objects->vdso) {
        struct binary *binary = binary_create(mapped_file_open_vdso(), "[vdso]", file_access_own(),
                                              objects->debug_search);
        objects->vdso = new_object(objects, OBJECT_MISSING, "[vdso]", binary);
    }
    return objects->vdso;
}

static bool may_be_binary(const struct mapper *mapper, const struct mapping *mapping)
{
    char magic[SELFMAG];
    return mapping->offset ||
           (target_memory_read(mapper->memory, mapping->start, magic, SELFMAG) == SELFMAG &&
            !memcmp(magic, ELFMAG, SELFMAG));
}

static struct object *open_object(struct objects *objects, const struct mapper *mapper,
                                  const struct mapping *mapping)
{
    AUTO_FREE char *memfd_name = mapping_memfd_name(mapping);
    if (memfd_name && !may_be_binary(mapper, mapping))
        return new_object(objects, OBJECT_GENERATED, memfd_name, NULL);
    if (objects->held_descriptors >= objects->descriptor_budget)
        free_idle(objects, mapper->time, 0);

    AUTO_FREE char *path = mapping_file_path(mapping);
    int descriptor = mapping->inode ? mapped_file_open(mapper, mapping) : -1;
    int failure = errno;
    bool is_not_elf = descriptor >= 0;
    if (descriptor < 0)
        descriptor = rebuild_binary(mapper->memory, mapping, &is_not_elf);
    struct binary *binary = binary_create(descriptor, path, mapper->access, objects->debug_search);
    if (!binary && (is_not_elf || memfd_name))
        return new_object(objects, OBJECT_GENERATED, memfd_name ? memfd_name : "", NULL);
    struct object *object = new_object(objects, OBJECT_MISSING, path, binary);
    object->failure = mapping->inode ? failure : 0;
    return object;
}

// Whether a file of the same device, inode and path was still, at `time`, the one that `object` was
// made from.
static bool is_current(struct object *object, const struct mapping *mapping, uint64_t time)
{
    if (object->kind == OBJECT_MISSING)
        return false;
    // An inode that is not held open can be reused once no process maps it.
    bool is_held =
        object->binary && (uint32_t)object->binary->stamp.status.st_ino == (uint32_t)mapping->inode;
    if (!is_held)
        return object->users > 0;
    if (time >= object->intact_time) {
        uint64_t now = clock_now();
        bool is_intact = file_stamp_matches(&object->binary->stamp, object->binary->descriptor,
                                            &object->written);
        object->intact_time = is_intact ? now : 0;
    }
    // If the same bytes have been written again since, it may have had others meanwhile.
    return object->intact_time && !mapped_file_is_newer(object->written, time);
}

// The layers of an overlay file system each number their own inodes, under one device.
static uint64_t file_key(const struct mapping *mapping)
{
    return hash_number(hash_bytes(mapping->path, mapping_path_length(mapping)) ^ mapping->device) ^
           mapping->inode;
}

bool objects_must_open(struct objects *objects, const struct mapping *mapping, uint64_t time)
{
    if (is_anonymous(mapping) || text_starts_with(mapping->path, "/memfd:"))
        return false;
    struct object *known = map_get_pointer(&objects->by_file, file_key(mapping));
    return !known || !is_current(known, mapping, time);
}

static struct object *find_file(struct objects *objects, const struct mapper *mapper,
                                const struct mapping *mapping)
{
    uint64_t key = file_key(mapping);
    struct object *known = map_get_pointer(&objects->by_file, key);
    if (known && is_current(known, mapping, mapper->time))
        return known;
    if (known) {
        map_remove(&objects->by_file, key);
        vector_push(&objects->displaced, known);
    }
    struct object *object = open_object(objects, mapper, mapping);
    map_put_pointer(&objects->by_file, key, object);
    return object;
}

struct object *objects_find_binary(struct objects *objects, const struct mapper *mapper,
                                   const struct mapping *mapping)
{
    struct object *object = is_anonymous(mapping) ? NULL : find_file(objects, mapper, mapping);
    return object && object->binary ? object : NULL;
}

struct object *objects_find(struct objects *objects, const struct mapper *mapper,
                            const struct mapping *mapping, uint64_t *bias)
{
    bool is_vdso = !mapping->inode && !strcmp(mapping->path, "[vdso]");
    *bias = 0;
    if (!is_vdso && is_anonymous(mapping))
        return objects->anonymous;
    struct object *object = is_vdso ? find_vdso(objects, mapping) : NULL;
    if (!object)
        object = find_file(objects, mapper, mapping);

    uint64_t address = mapping->offset;
    // A binary's data that has been made executable holds code that is not the binary's.
    if (object->binary && !binary_address_of(object->binary, mapping->offset,
                                             mapping->end - mapping->start, &address))
        return objects->anonymous;
    *bias = mapping->start - address;
    return object;
}
