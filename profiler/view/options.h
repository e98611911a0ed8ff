// How a profile is to be shown, in whichever format.
#pragma once

#include "profile/tree.h"

struct source_files;

struct view_options {
    struct tree_options tree;
    const char *title; // null for the profile's command

    // The page and the SVG hide a runtime's frames unless this is set. Other formats keep them
    // unless `tree.no_runtime` is.
    bool shows_runtime;

    struct source_files *sources; // for the page to hold the text of sampled lines; or null
};
