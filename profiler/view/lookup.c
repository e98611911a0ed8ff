#include "view/lookup.h"

#include <ctype.h>

#include "base/text.h"
#include "profile/tree.h"
#include "view/ranking.h"

enum {
    MOST_SUGGESTED = 4,
    MOST_BYTES_SUGGESTED = 100,
};

struct search {
    uint32_t exact;
    uint32_t partial[MOST_SUGGESTED + 1]; // distinct, and the heaviest first
    size_t partial_count;
    uint32_t by_word; // the one that has it as a whole word, or UINT32_MAX if several have
};

static bool is_in_word(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

// As "spin" is in "py::spin:app.py", and is not in "spin_lock".
static bool has_word(const char *name, const char *word)
{
    for (const char *found = name; *word && (found = strstr(found, word)); found++)
        if ((found == name || !is_in_word(found[-1])) && !is_in_word(found[strlen(word)]))
            return true;
    return false;
}

static struct search search_names(struct profile *profile, const char *text, bool whole_names)
{
    struct ranking_request request = {.whole_names = whole_names};
    CLEANUP(ranking_deinit) struct ranking ranking;
    ranking_init(&ranking, profile, profile->samples.items, profile->samples.count, &request);
    struct search search = {0};
    vector_for_each (row, &ranking.rows) {
        const char *name = profile_string(profile, row->name);
        if (!strcmp(name, text))
            search.exact = row->name;
        if (search.by_word != row->name && has_word(name, text))
            search.by_word = search.by_word ? UINT32_MAX : row->name;
        bool is_new = search.partial_count < ARRAY_LENGTH(search.partial) && strstr(name, text);
        for (size_t i = 0; i < search.partial_count; i++)
            is_new &= search.partial[i] != row->name;
        if (is_new)
            search.partial[search.partial_count++] = row->name;
    }
    return search;
}

static void explain_failure(const struct profile *profile, const char *text,
                            const struct search *search, struct error *error)
{
    if (!search->partial_count) {
        error_set(error, "no sampled function is called '%s', or has that in its name", text);
        error_suggest(error, "flamewalk report --limit 0 lists them all");
        return;
    }
    CLEANUP(buffer_deinit) struct buffer names = {0};
    for (size_t i = 0; i < search->partial_count && i < MOST_SUGGESTED; i++)
        buffer_append_format(&names, "%s'%.*s'", i ? ", " : "", MOST_BYTES_SUGGESTED,
                             profile_string(profile, search->partial[i]));
    error_set(error, "several functions have '%s' in their names", text);
    error_suggest(error, "choose one: %s%s", buffer_text(&names),
                  search->partial_count > MOST_SUGGESTED ? ", ..." : "");
}

uint32_t lookup_function(struct profile *profile, const char *text, struct error *error)
{
    AUTO_FREE char *name = must_duplicate(text);
    for (enum tree_kind kind = TREE_INLINED; kind <= TREE_KERNEL; kind++)
        if (text_ends_with(name, tree_kind_suffix(kind)))
            name[strlen(name) - strlen(tree_kind_suffix(kind))] = '\0';

    struct search among_short = search_names(profile, name, false);
    if (among_short.exact)
        return among_short.exact;
    struct search among_whole = search_names(profile, name, true);
    if (among_whole.exact)
        return among_whole.exact;
    const struct search *search = among_short.partial_count ? &among_short : &among_whole;
    if (search->partial_count == 1)
        return search->partial[0];
    if (search->by_word && search->by_word != UINT32_MAX)
        return search->by_word;
    explain_failure(profile, text, search, error);
    return 0;
}
