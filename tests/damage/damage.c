// Linked into flamewalk, this damages what the readers of runtimes see of a real process. See run.
//
// A reader gets deep into a runtime's records only if most of them make sense, so the share of
// damaged reads changes as it goes, from one in 4 to one in 4,096.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "runtime/remote.h"

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names for a wrapped function
bool __real_remote_read(struct remote *remote, uint64_t address, void *bytes, size_t size);
bool __wrap_remote_read(struct remote *remote, uint64_t address, void *bytes, size_t size);
bool __real_remote_read_fresh(struct remote *remote, uint64_t address, void *bytes, size_t size);
bool __wrap_remote_read_fresh(struct remote *remote, uint64_t address, void *bytes, size_t size);
// NOLINTEND(bugprone-reserved-identifier)

static _Atomic uint64_t reads, damaged;
static uint64_t seed;

static __attribute__((constructor)) void read_seed(void)
{
    seed = hash_number(strtoull(getenv("DAMAGE_SEED") ?: "0", NULL, 10));
}

static __attribute__((destructor)) void report(void)
{
    fprintf(stderr, "damaged %llu of %llu reads\n", (unsigned long long)damaged,
            (unsigned long long)reads);
}

// `earlier` is a word that was read before, which makes circles and objects of the wrong type.
static uint64_t damage(uint64_t word, uint64_t address, uint64_t earlier, uint64_t dice)
{
    const uint64_t choices[] = {
        word ^ UINT64_C(1) << (dice >> 8) % 64,
        word ^ UINT64_C(1) << (dice >> 8) % 8,
        word + 8,
        word - 8,
        0,
        UINT64_MAX,
        INT32_MAX,
        UINT64_C(1) << 31,
        dice >> 56,
        dice,
        address,
        address - (dice >> 8) % 16 * 8,
        earlier,
        earlier,
    };
    return choices[dice % ARRAY_LENGTH(choices)];
}

static bool maybe_damage(uint64_t address, void *bytes, size_t size)
{
    static __thread uint64_t earlier[64];
    uint64_t serial = reads++, dice = hash_number(seed + serial), word = 0;
    size_t width = size < sizeof word ? size : sizeof word;
    uint8_t *place = (uint8_t *)bytes + (width ? (dice >> 32) % (size / width) * width : 0);
    if (!width)
        return true;
    memcpy(&word, place, width);
    earlier[serial % ARRAY_LENGTH(earlier)] = word;
    if (dice % (4 << hash_number(seed ^ serial / 4096) % 11) == 0) {
        dice = hash_number(dice);
        word = damage(word, address, earlier[(dice >> 16) % ARRAY_LENGTH(earlier)], dice);
        memcpy(place, &word, width);
        damaged++;
    }
    return true;
}

bool __wrap_remote_read(struct remote *remote, uint64_t address, void *bytes, size_t size) // NOLINT
{
    return __real_remote_read(remote, address, bytes, size) && maybe_damage(address, bytes, size);
}

// NOLINTNEXTLINE
bool __wrap_remote_read_fresh(struct remote *remote, uint64_t address, void *bytes, size_t size)
{
    return __real_remote_read_fresh(remote, address, bytes, size) &&
           maybe_damage(address, bytes, size);
}
