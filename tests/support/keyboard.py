"""A person at a terminal: ``keyboard.py STEPS PROGRAM...``.

STEPS is a JSON list of pairs: the text to wait for on the screen, and the keys to press then.
"""

import json
import os
import pty
import re
import select
import subprocess
import sys
import termios
import time

ESCAPES = re.compile(rb"\x1b\[[\d;?<>=]*[A-Za-z]|\s")


def watch(terminal, seconds, awaited=None):
    seen, deadline = b"", time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        if select.select([terminal], [], [], left)[0]:
            seen += os.read(terminal, 65536)
        if awaited and awaited.replace(" ", "").encode() in ESCAPES.sub(b"", seen):
            return
    assert not awaited, f"{awaited!r} never showed:\n{ESCAPES.sub(b' ', seen)[-3000:]!r}"


def main(steps, command):
    terminal, its_side = pty.openpty()
    termios.tcsetwinsize(its_side, (50, 200))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), its_side)
    with subprocess.Popen(command, **streams, start_new_session=True) as program:
        try:
            for awaited, keys in steps:
                watch(terminal, 60, awaited)
                for key in keys:
                    watch(terminal, 0.7)
                    os.write(terminal, key.encode())
            program.wait(30)
        finally:
            program.kill()


if __name__ == "__main__":
    main(json.loads(sys.argv[1]), sys.argv[2:])
