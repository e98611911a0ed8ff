// Frames.down, which calls Frames.up. Built as a shared library.

// What little of the Java Native Interface this needs, by the functions' places in its table.
typedef void *(**environment)();
enum {
    GET_STATIC_METHOD = 113,
    CALL_STATIC_INT = 129,
};

int Java_Frames_down(environment *java, void *class, int sum);

int Java_Frames_down(environment *java, void *class, int sum)
{
    static void *up;
    if (!up)
        up = (*java)[GET_STATIC_METHOD](java, class, "up", "(I)I");
    return (int)(long)(*java)[CALL_STATIC_INT](java, class, up, sum) + 1;
}
