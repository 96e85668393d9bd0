"""A strict stand-in for AWX on loopback: `python3 stand_in CONFIG.json`.

It prints its port. In the current folder it appends `launch NAME` and `cancel NAME` to `trace`,
writes what each job was really given to `awx/ID.json`, and reads gates from `gates/`.

The configuration has `templates` (see jobs.py), `inventories`, and optionally `gateway`,
`hide_root`, `superuser`, `certificate` and `key`, and `faults`. A fault has a `call` (a regular
expression for "METHOD PATH"), and either `answers`, of which each matching request uses up one,
or an `answer` that holds `while` a gate is open or `until` it is. An answer is a status, "page"
(200 with HTML), "drop" (carry it out, then hang up), "502 after", or "swallow" (just hang up).
"""

import base64
import json
import re
import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from api import Api, Refusal
from jobs import is_open, trace

CONFIG = json.loads(Path(sys.argv[1]).read_text())
API = Api(CONFIG)
LOCK = threading.Lock()
CREDENTIALS = {"Bearer t0ken-value", "Basic " + base64.b64encode(b"ops:pa55word").decode()}


def fault_for(call: str) -> int | str | None:
    for fault in CONFIG.get("faults", []):
        if not re.search(fault["call"], call):
            continue
        if fault.get("answers"):
            return fault["answers"].pop(0)
        if ("while" in fault and is_open(fault["while"])) or (
            "until" in fault and not is_open(fault["until"])
        ):
            return fault["answer"]
    return None


class Handler(BaseHTTPRequestHandler):
    def handle_call(self) -> None:
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with LOCK:
            fault = fault_for(f"{self.command} {url.path}")
            if fault is not None:
                trace(f"fault {fault}")
            if fault == "swallow":
                return
            if isinstance(fault, int):
                status, answer = fault, {"detail": "Made to fail."}
            elif fault == "page":
                status, answer = 200, "<html>Under maintenance</html>"
            else:
                status, answer = self.carry_out(url.path, dict(parse_qsl(url.query)), body)
        if fault == "502 after":
            self.reply(502, "Bad Gateway")
        elif fault != "drop":
            self.reply(status, answer)

    do_GET = do_POST = handle_call

    def carry_out(self, path: str, query: dict, body: bytes) -> tuple[int, object]:
        try:
            if not path.endswith("/"):
                raise Refusal(301, "A path ends with a slash.")
            if path == "/api/" and not CONFIG.get("hide_root"):
                return 200, API.root()
            if not path.startswith(API.prefix):
                raise Refusal(404, "Not found.")
            if self.headers.get("Authorization") not in CREDENTIALS:
                raise Refusal(401, "Authentication credentials were not provided.")
            if body and self.headers.get_content_type() != "application/json":
                raise Refusal(415, "Unsupported media type in request.")
            rest = path.removeprefix(API.prefix).strip("/").split("/")
            if self.command == "POST":
                return API.post(rest, json.loads(body or b"{}"))
            return 200, API.get(rest, query)
        except Refusal as refusal:
            return refusal.status, refusal.body

    def reply(self, status: int, answer: object) -> None:
        is_text = isinstance(answer, str) or answer is None
        content = ((answer or "") if is_text else json.dumps(answer)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if is_text else "application/json")
        self.send_header("Content-Length", str(len(content)))
        if status == 429:
            self.send_header("Retry-After", "1")
        self.end_headers()
        self.wfile.write(content)


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
if "certificate" in CONFIG:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(CONFIG["certificate"], CONFIG["key"])
    server.socket = context.wrap_socket(server.socket, server_side=True)
print("port", server.server_port, flush=True)
server.serve_forever()
