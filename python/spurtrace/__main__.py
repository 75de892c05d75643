"""python -m spurtrace is the command spur, which comes with the package."""
import os
import signal
import sys

from ._command import COMMAND

if __name__ == "__main__":
    # Python ignores these, and a program that it becomes would too.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    os.execv(COMMAND, ["spur", *sys.argv[1:]])
