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

// Ends a test that this machine or build cannot run, whatever is installed.
#define SKIP(format, ...) (print_message("skip: " format "\n", ##__VA_ARGS__), skip())

// Ends a test that needs something installed. In CI that is a failure, and so is a bare skip().
#define MISSING(format, ...) (print_message("missing: " format "\n", ##__VA_ARGS__), skip())
