#include "control.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include "base/text.h"
#include "base/thread.h"

struct fifo {
    const char *path;
    int descriptor;
    bool is_ours;
    struct stat file;
};

struct control {
    char *paths;
    struct fifo commands, acknowledgements;
    struct pauses *pauses;
    int stop; // an eventfd
    pthread_t thread;
    bool is_running;
    char line[64];
    size_t length;
};

// With both of its ends open, it has no end of file, and nobody waits to open it.
static bool open_fifo(struct fifo *fifo, const char *path, struct error *error)
{
    fifo->path = path;
    fifo->is_ours = mkfifo(path, 0600) == 0;
    if (!fifo->is_ours && errno != EEXIST)
        return error_set(error, "cannot make the FIFO %s: %m", path);
    if (stat(path, &fifo->file) == 0 && !S_ISFIFO(fifo->file.st_mode)) {
        error_set(error, "%s is not a FIFO", path);
        return error_suggest(error, "give --control a new name, or make one with mkfifo");
    }
    fifo->descriptor = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    return fifo->descriptor >= 0 || error_set(error, "cannot open %s: %m", path);
}

static void close_fifo(struct fifo *fifo)
{
    if (fifo->is_ours)
        unlink(fifo->path);
    close_indirect(&fifo->descriptor);
}

static void obey(struct control *control)
{
    char *word = strtok_r(control->line, " \t\r", &(char *){NULL});
    if (!word)
        return;
    if (!strcmp(word, "enable") || !strcmp(word, "disable"))
        pauses_add(control->pauses, *word == 'd', 0);
    else if (strcmp(word, "ping") != 0)
        say("%s: a line that is neither enable nor disable was ignored", control->commands.path);
    // perf writes the NUL too.
    if (control->acknowledgements.descriptor >= 0 &&
        write(control->acknowledgements.descriptor, "ack\n", sizeof "ack\n") < 0 && errno != EAGAIN)
        say("cannot write to %s: %m", control->acknowledgements.path);
}

// A writer for perf may end a word with a NUL, or with nothing.
static void take_byte(struct control *control, char byte)
{
    if (byte && byte != '\n') {
        if (control->length < sizeof control->line - 1)
            control->line[control->length++] = byte;
        return;
    }
    control->line[control->length] = '\0';
    control->length = 0;
    obey(control);
}

static void *run(void *context)
{
    struct control *control = context;
    thread_wake_promptly();
    struct pollfd watched[] = {{control->commands.descriptor, POLLIN, 0},
                               {control->stop, POLLIN, 0}};
    while (poll(watched, ARRAY_LENGTH(watched), -1) >= 0 && !watched[1].revents) {
        char bytes[256];
        ssize_t size = read(watched[0].fd, bytes, sizeof bytes);
        for (ssize_t i = 0; i < size; i++)
            take_byte(control, bytes[i]);
        if (size < (ssize_t)sizeof bytes)
            take_byte(control, '\n');
    }
    return NULL;
}

static bool open_fifos(struct control *control, struct error *error)
{
    char *second = control->paths, *first = strsep(&second, ",");
    if (text_starts_with(first, "fd:"))
        return error_set(error, "--control takes the names of FIFOs, not descriptors");
    if (!open_fifo(&control->commands, first, error) ||
        (second && !open_fifo(&control->acknowledgements, second, error)))
        return false;
    const struct stat *one = &control->commands.file, *other = &control->acknowledgements.file;
    return one->st_ino != other->st_ino || one->st_dev != other->st_dev ||
           error_set(error, "--control needs a second FIFO for its answers, not the same one");
}

struct control *control_create(const char *argument, struct pauses *pauses, struct error *error)
{
    struct control *control = must_allocate(1, sizeof *control);
    *control = (struct control){
        must_duplicate(argument + (text_starts_with(argument, "fifo:") ? strlen("fifo:") : 0)),
        {.descriptor = -1},
        {.descriptor = -1},
        pauses,
        .stop = eventfd(0, EFD_CLOEXEC)};
    control->is_running = open_fifos(control, error) &&
                          thread_start(&control->thread, "control", run, control, error);
    if (control->is_running)
        return control;
    control_destroy(control);
    return NULL;
}

void control_destroy(struct control *control)
{
    if (!control)
        return;
    if (control->is_running) {
        eventfd_write(control->stop, 1);
        pthread_join(control->thread, NULL);
    }
    close_fifo(&control->commands);
    close_fifo(&control->acknowledgements);
    close_indirect(&control->stop);
    free(control->paths);
    free(control);
}
