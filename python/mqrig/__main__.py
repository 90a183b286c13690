"""`python -m mqrig`, which is the same as the `mqrig` command."""

import os
import signal
import subprocess
import sys

from mqrig._binary import MqrigError, environment, find_binary


def main() -> int:
    try:
        command = [str(find_binary()), *sys.argv[1:]]
    except MqrigError as error:
        print(f"error: {error}", file=sys.stderr)
        return 3
    if sys.platform == "win32":
        # A process cannot be replaced here. Ctrl-C reaches both, and mqrig needs time to finish its files.
        signal.signal(signal.SIGINT, lambda *_: None)
        return subprocess.call(command, env=environment())
    os.execve(command[0], command, environment())


if __name__ == "__main__":
    sys.exit(main())
