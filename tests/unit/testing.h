// cmocka, with the headers that it needs first.
#pragma once

// clang-format off
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <cmocka.h>
// clang-format on

#define TEST(name) static void name(void **state __attribute__((unused)))
