"""The CLI of a small web server on loopback: serverctl.py up|down|status FOLDER.

The server shows FOLDER/site, and holds a lock on FOLDER/pid for as long as it lives.
"""

import fcntl
import functools
import http.server
import os
import signal
import sys
from pathlib import Path

# An example should not leave a server behind for good.
LIFETIME_SECONDS = 3600


def is_running(folder: Path) -> bool:
    try:
        with (folder / "pid").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def up(folder: Path) -> None:
    """Starts the server, on the port that it had before if any, and prints the port."""
    port_file = folder / "port"
    port = int(port_file.read_text()) if port_file.exists() else 0
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder / "site")
    server = http.server.ThreadingHTTPServer(("127.0.0.1", port), handler)
    port_file.write_text(str(server.server_port))
    with (folder / "pid").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if pid := os.fork():
            lock.write(str(pid))
            print(server.server_port)
            return
        os.setsid()
        os.chdir(folder)
        log = os.open("log", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        os.dup2(log, 1)
        os.dup2(log, 2)
        signal.alarm(LIFETIME_SECONDS)
        server.serve_forever()


def down(folder: Path) -> None:
    """Stops the server, and returns once it has ended."""
    if is_running(folder):
        with (folder / "pid").open() as lock:
            os.kill(int(lock.read()), signal.SIGTERM)
            fcntl.flock(lock, fcntl.LOCK_SH)


def status(folder: Path) -> None:
    print("running" if is_running(folder) else "stopped")


if __name__ == "__main__":
    {"up": up, "down": down, "status": status}[sys.argv[1]](Path(sys.argv[2]))
