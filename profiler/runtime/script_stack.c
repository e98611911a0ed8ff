#include "runtime/script_stack.h"

#include "base/hash.h"

struct script_function *script_function_create(const char *name, const char *file)
{
    size_t name_size = strlen(name) + 1, size = name_size + strlen(file) + 1;
    struct script_function *function = must_allocate(1, sizeof *function + size);
    char *text = (char *)(function + 1);
    memcpy(text, name, name_size);
    memcpy(text + name_size, file, size - name_size);
    *function = (struct script_function){hash_bytes(text, size), text, text + name_size};
    return function;
}

void script_stack_deinit(struct script_stack *stack)
{
    vector_deinit(&stack->frames);
    buffer_deinit(&stack->text);
}

void script_stack_clear(struct script_stack *stack)
{
    stack->lacks_callers = false;
    stack->frames.count = stack->text.size = stack->evidence = 0;
}

static uint32_t add_text(struct script_stack *stack, const char *text)
{
    uint32_t offset = stack->text.size;
    buffer_append(&stack->text, text, strlen(text) + 1);
    return offset;
}

bool script_stack_add(struct script_stack *stack, const struct script_function *function,
                      struct script_frame frame)
{
    if (stack->frames.count >= SCRIPT_STACK_MAX_DEPTH)
        return false;
    uint32_t *recent = &stack->recent[function->key % ARRAY_LENGTH(stack->recent)];
    bool is_known =
        *recent < stack->frames.count && stack->frames.items[*recent].key == function->key;
    frame.key = function->key;
    frame.name = is_known ? stack->frames.items[*recent].name : add_text(stack, function->name);
    frame.file = is_known ? stack->frames.items[*recent].file : add_text(stack, function->file);
    *recent = stack->frames.count;
    vector_push(&stack->frames, frame);
    return true;
}
