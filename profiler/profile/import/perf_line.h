// Takes single lines of `perf script` text apart. The parts point into the line.
//
// Which fields a line has depends on perf's -F. They come in a fixed order, and are told apart by
// their punctuation and by the widths that perf pads them to:
//
//   COMM PID/TID [CPU] TIME: PERIOD EVENT: ADDRESS SYMBOL+OFFSET (OBJECT)
//
// With call chains, the last three stand on lines of their own, one for each frame. A paste can
// lose or change the padding, so where punctuation is enough, the widths are not needed.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct perf_text {
    const char *start;
    size_t length; // 0 if the field is absent
};

struct perf_header {
    struct perf_text comm, event; // the event without its modifiers
    struct perf_text whole_event;
    uint32_t pid, tid; // the same, where perf printed only one
    bool has_ids, has_time;
    uint64_t time, period;
    const char *frame; // from the address on, if there is one
};

struct perf_frame {
    uint64_t address;
    struct perf_text symbol, object, file; // empty where perf says "[unknown]"
    uint32_t line;
    bool is_inlined;
    bool is_certain; // it has an offset or an object, which other text is unlikely to imitate
};

// Any line is a header with at least a COMM.
struct perf_header perf_line_header(const char *line);

// Fails unless the line is blanks, a hexadecimal address, and perhaps more.
bool perf_line_frame(const char *line, struct perf_frame *frame);

// Reads the line that follows a frame with -F +srcline, and returns whether it looks like one:
// "FILE:LINE", or "OBJECT[ADDRESS]".
bool perf_line_source(const char *line, struct perf_frame *frame);
