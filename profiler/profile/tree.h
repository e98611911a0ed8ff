// The call tree that views draw: a profile's stacks merged by name instead of by address.
//
// The path to a node is one folded line: the process, then perhaps the thread, then `[truncated]`
// if the walk ended early, the functions from root to leaf, and `[sleeping]` or `[runnable]` if the
// thread was off the processor.
#pragma once

#include "profile/profile.h"

enum tree_kind {
    TREE_ROOT,
    TREE_PROCESS,
    TREE_THREAD,
    TREE_TRUNCATED,
    TREE_NATIVE,
    TREE_INLINED,
    TREE_JIT,
    TREE_KERNEL,
    TREE_SLEEPING,
    TREE_RUNNABLE,
};

// What nodes are merged by. Label 0 is the root's.
struct tree_label {
    uint32_t name;  // one of the profile's strings
    uint32_t kind;  // enum tree_kind
    uint32_t place; // the first that came with this name, for its object and file; or 0
};

// Node 0 is the root. A node comes after its parent, and children are linked in order of name.
struct tree_node {
    uint32_t parent, label;
    uint32_t first_child, next_sibling;
    uint32_t place; // the first that came to this node; or 0
    uint32_t depth; // 0 at the root
    uint64_t self, total;
};

struct tree_options {
    bool by_process;  // one branch for each pid, not for each program
    bool by_thread;   // a level for threads
    bool whole_names; // with parameters and template arguments
    bool no_inlined;  // charge inlined calls to the function that holds them
    bool no_kernel;   // charge kernel time to the user-space frame that entered it
    bool no_runtime;  // see struct shape
    bool merge_tiers; // a JIT function's inlined calls are like its others; see tier_merge_names
};

struct tree {
    const struct profile *profile;
    TABLE(struct tree_label) labels;
    TABLE(struct tree_node) nodes;
    uint32_t *leaves; // for each of the profile's samples, the node that has its weight as `self`
    bool is_inverted; // a node's children are its callers
};

// Adds strings to `profile`, which must outlive the tree.
void tree_init(struct tree *tree, struct profile *profile, const struct tree_options *options);
void tree_deinit(struct tree *tree);

// For a tree that is not made from stacks: start an empty one, add its nodes and set their weights,
// and then link them. Adding a label or a child that is there already gives that one.
void tree_init_empty(struct tree *tree, struct profile *profile);
uint32_t tree_add_label(struct tree *tree, struct tree_label label);
uint32_t tree_add_child(struct tree *tree, uint32_t parent, uint32_t label, uint32_t place);
void tree_link(struct tree *tree);

// The label of a place of the tree's profile.
uint32_t tree_label_place(struct tree *tree, uint32_t place, const struct tree_options *options);

// The node after `node` in depth-first order, or 0 at the end. Stacks are too deep to recurse over.
uint32_t tree_next(const struct tree *tree, uint32_t node);

const char *tree_label_name(const struct tree *tree, uint32_t label);

// "_[j]", "_[k]", "_[i]" or "": what follows a name in folded text.
const char *tree_kind_suffix(enum tree_kind kind);

static inline bool tree_kind_is_function(enum tree_kind kind)
{
    return kind >= TREE_NATIVE && kind <= TREE_KERNEL;
}
