"""The `tensorloupe` command that the wheel installs."""

import os
import signal
import sys

from tensorloupe._native import program


def main() -> None:
    # Python ignores it, and the app would inherit that and complain of `| head`.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(program(), ["tensorloupe", *sys.argv[1:]])


if __name__ == "__main__":
    main()
