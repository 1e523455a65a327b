"""Child processes that never outlive the command that started them."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable


def spawn(*arguments: str) -> subprocess.Popen[bytes]:
    """Run a `diptych` command. It has its own session, so Ctrl-C reaches only us and we decide how it stops."""
    # -P keeps the working folder off the path, where a user's own analysis.py would shadow ours.
    command = [sys.executable, "-P", "-m", "study", *arguments, "--child"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=sys.__stderr__, start_new_session=True)


def end(child: subprocess.Popen[bytes]) -> None:
    """Children keep nothing that the database or a whole file does not hold, so they need no time to tidy up."""
    child.kill()
    child.communicate()


def exit_with_parent(wait_for_its_end: Callable[[], object] = lambda: os.read(0, 1)) -> None:
    """Exit when the parent does, even if it is killed. By default that is when it lets go of our standard input."""

    def watch() -> None:
        wait_for_its_end()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
