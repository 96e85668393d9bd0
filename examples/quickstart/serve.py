"""serve.py PAGE SECONDS: leaves a server of PAGE on a free loopback port, for SECONDS."""

import os
import signal
import sys
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer

# The workspace goes when the task ends, so the page is kept in memory.
page = Path(sys.argv[1]).read_bytes()
lifetime = int(sys.argv[2])
if lifetime < 1:
    sys.exit("the lifetime must be at least 1 second")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(page)))
        self.end_headers()
        self.wfile.write(page)


server = ThreadingTCPServer(("127.0.0.1", 0), Handler)
pid = os.fork()
if pid == 0:
    signal.alarm(lifetime)
    os.setsid()
    os.chdir("/")
    null = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(null, stream)
    server.serve_forever()

port = server.server_address[1]
url = f"http://127.0.0.1:{port}/"
with open(os.environ["WINDLASS_OUTPUT"], "a") as outputs:
    outputs.write(f"port={port}\nurl={url}\npid={pid}\n")
print(f"serving {url} for {lifetime} seconds")
