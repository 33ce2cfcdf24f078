"""The `tidelog` command."""

import signal
import sys

from ._native import command


def main() -> None:
    # The command handles Ctrl-C itself where it has something to finish, and is otherwise ended by it.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(command(["tidelog", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
