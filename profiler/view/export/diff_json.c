#include "view/export/diff_json.h"

#include "view/export/json.h"

void diff_json_write(const struct diff *diff, bool by_total, FILE *stream)
{
    struct diff_change whole = diff_compare_runs(diff);
    putc('{', stream);
    json_write_members(stream, "{s:s, s:s, s:f, s:f, s:b}", "measure",
                       diff_measure_names[diff->measure], "unit",
                       diff->measure == DIFF_SHARE ? "share" : diff_unit(diff), "before",
                       whole.values[DIFF_BEFORE], "after", whole.values[DIFF_AFTER], "beyond_noise",
                       !whole.is_noise);
    fputs(",\"functions\":[\n", stream);
    diff_rows rows = {0};
    diff_rank(diff, by_total, &rows);
    vector_for_each (row, &rows) {
        struct diff_change self = diff_compare(diff, &diff->labels[row->label].self);
        struct diff_change total = diff_compare(diff, &diff->labels[row->label].total);
        fputs(row == rows.items ? "" : ",\n", stream);
        json_write(stream, "{s:s, s:f, s:f, s:f, s:f, s:b}", "name", row->name, "self_before",
                   self.values[DIFF_BEFORE], "self_after", self.values[DIFF_AFTER], "total_before",
                   total.values[DIFF_BEFORE], "total_after", total.values[DIFF_AFTER],
                   "beyond_noise", !row->change.is_noise);
    }
    fputs("\n]}\n", stream);
    vector_deinit(&rows);
}
