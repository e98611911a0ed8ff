// The tree of a function's callers, their callers, and so on: the page's inverted graph, focused.
#pragma once

#include "profile/tree.h"
#include "view/ranking.h"

// The root has the weight of all the samples, and its only child is `request->function`. A node's
// `total` is the function's weight under that chain of callers, and its `self` the part in which
// the function itself ran. The request's key says whether callers are functions, lines or objects.
// The tree does not go past a node with less than `least_share` of the function's weight.
void callers_init(struct tree *tree, struct profile *profile, const struct profile_sample *samples,
                  size_t count, const struct ranking_request *request, double least_share);
