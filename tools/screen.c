#include "screen.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include "base/text.h"
#include "record/sink.h"
#include "view/terminal/live_table.h"

// The other screen, with no cursor and no wrapping of long lines.
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"

static int keep(int descriptor)
{
    return isatty(descriptor) ? fcntl(descriptor, F_DUPFD_CLOEXEC, 0) : -1;
}

bool screen_init(struct screen *screen, struct error *error)
{
    FILE *held = interval_open_scratch(error);
    if (!held)
        return false;
    *screen = (struct screen){open("/dev/tty", O_RDWR | O_CLOEXEC),
                              terminal_of(must_have(fdopen(keep(STDOUT_FILENO), "w"))),
                              .held_output = held, .saved_errors = keep(STDERR_FILENO)};
    fcntl(fileno(held), F_SETFL, O_APPEND);
    AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (isatty(STDIN_FILENO))
        dup2(nothing, STDIN_FILENO);
    dup2(fileno(held), STDOUT_FILENO);
    if (screen->saved_errors >= 0)
        dup2(fileno(held), STDERR_FILENO);
    setvbuf(screen->terminal.stream, NULL, _IOFBF, 1 << 16);
    return true;
}

void screen_release(struct screen *screen)
{
    if (!screen->held_output)
        return;
    char bytes[4096];
    for (ssize_t size;
         (size = pread(fileno(screen->held_output), bytes, sizeof bytes, screen->printed)) > 0;
         screen->printed += size)
        fwrite(bytes, 1, size, screen->terminal.stream);
    fflush(screen->terminal.stream);
    if (screen->saved_errors >= 0)
        dup2(screen->saved_errors, STDERR_FILENO);
}

void screen_deinit(struct screen *screen)
{
    if (!screen->held_output)
        return;
    screen_release(screen);
    fclose(screen->held_output);
    fclose(screen->terminal.stream);
    close_indirect(&screen->saved_errors);
    close_indirect(&screen->input);
}

// Keys make no signals, so Ctrl-Z cannot leave the terminal in this state.
void screen_enter(struct screen *screen)
{
    tcgetattr(screen->input, &screen->modes);
    struct termios modes = screen->modes;
    modes.c_lflag &= ~(ICANON | ECHO | ISIG);
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    tcsetattr(screen->input, TCSANOW, &modes);
    fputs(ENTER, screen->terminal.stream);
}

void screen_leave(struct screen *screen)
{
    fputs(LEAVE, screen->terminal.stream);
    fflush(screen->terminal.stream);
    tcsetattr(screen->input, TCSAFLUSH, &screen->modes);
}

void screen_measure(struct screen *screen)
{
    struct winsize size = {0};
    ioctl(fileno(screen->terminal.stream), TIOCGWINSZ, &size);
    screen->terminal.width = size.ws_col ?: 80;
    screen->height = size.ws_row ?: 24;
}

void screen_show(struct screen *screen, char *text)
{
    for (size_t row = 1; row <= screen->height; row++)
        fprintf(screen->terminal.stream, "\033[%zuH\033[K%s", row, strsep(&text, "\n") ?: "");
    fflush(screen->terminal.stream);
}

int screen_decode_key(const char **bytes)
{
    static const struct {
        const char *ending;
        int key;
    } keys[] = {{"A", LIVE_UP},   {"B", LIVE_DOWN},     {"C", LIVE_RIGHT},
                {"D", LIVE_LEFT}, {"5~", LIVE_PAGE_UP}, {"6~", LIVE_PAGE_DOWN}};
    if (!text_starts_with(*bytes, "\033[") && !text_starts_with(*bytes, "\033O"))
        return (uint8_t) * (*bytes)++;
    const char *sequence = *bytes + 2;
    *bytes = sequence + strspn(sequence, "0123456789;");
    *bytes += **bytes != '\0';
    array_for_each (key, keys)
        if (text_starts_with(sequence, key->ending))
            return key->key;
    return 0;
}
