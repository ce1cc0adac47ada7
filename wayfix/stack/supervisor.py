"""Runs a command until standard input closes, as it does when the parent dies in any way."""

import os
import signal
import subprocess
import sys
import threading

GRACE_S = 20
"""From SIGTERM to SIGKILL: time for Kafka to flush its logs."""


def main() -> None:
    child = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)  # noqa: S603

    def stop_at_end_of_input() -> None:
        os.read(sys.stdin.fileno(), 1)
        child.terminate()
        threading.Event().wait(GRACE_S)
        child.kill()

    signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    threading.Thread(target=stop_at_end_of_input, daemon=True).start()
    sys.exit(child.wait())


if __name__ == "__main__":
    main()
