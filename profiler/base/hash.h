// Fast hashes for tables in memory. They are never stored.
#pragma once

#include <stdint.h>
#include <string.h>

static inline uint64_t hash_number(uint64_t value)
{
    __uint128_t product = (__uint128_t)(value ^ 0x2d358dccaa6c78a5) * 0x9e3779b97f4a7c15;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_bytes(const void *bytes, size_t size)
{
    const uint8_t *next = bytes;
    uint64_t hash = size, word;
    for (; size >= sizeof word; next += sizeof word, size -= sizeof word) {
        memcpy(&word, next, sizeof word);
        hash = hash_number(hash ^ word);
    }
    word = 0;
    memcpy(&word, next, size);
    return hash_number(hash ^ word);
}
