"""Runs a command on a terminal of its own, and follows a script on standard input.

Each line is `see REGEX`, `type TEXT` with Python's escapes, or `size ROWS COLUMNS`. It then waits for
the command, and prints its status, whether the terminal is as it was, and what came after the screen.
"""
import fcntl
import os
import pty
import re
import select
import struct
import sys
import termios
import time

pid, terminal = pty.fork()
if not pid:
    time.sleep(0.1)
    os.execvp(sys.argv[1], sys.argv[1:])
modes, output = termios.tcgetattr(terminal), b""


def read():
    global output
    try:
        if select.select([terminal], [], [], 0.1)[0]:
            output += os.read(terminal, 1 << 16)
        return True
    except OSError:
        return False


def last_screen():
    text = output.decode(errors="replace").rsplit("\033[1H", 1)[-1]
    return re.sub(r"\033\[[0-9;?]*[a-zA-Z]", "", re.sub(r"\033\[\d+H", "\n", text))


for line in sys.stdin:
    verb, argument = line.rstrip("\n").split(" ", 1)
    if verb == "type":
        os.write(terminal, argument.encode().decode("unicode_escape").encode())
    elif verb == "size":
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", *map(int, argument.split()), 0, 0))
    else:
        deadline = time.monotonic() + 30
        while not re.search(argument, last_screen()):
            if not read() or time.monotonic() > deadline:
                os.kill(pid, 15)
                sys.exit(f"never saw {argument!r} in:\n{last_screen()}")
while read():
    pass
print("status", os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
print("restored", termios.tcgetattr(terminal) == modes)
print(output.decode().split("\033[?25h\033[?1049l")[1])
