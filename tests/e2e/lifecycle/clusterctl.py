"""A CLI for the stand-in workspace, which the Managed tasks of the tests call."""

import json
import os
import socket
import sys
from typing import Any

CLUSTER_ID = os.environ.get("WINDLASS_OUT_CLUSTER_ID")
KEY = os.environ["WINDLASS_IDEMPOTENCY_KEY"]
WORKERS = int(os.environ["WORKERS"])
SPEC = {"spark_version": "15.4.x", "num_workers": WORKERS, "custom_tags": {"key": KEY}}


def call(target: str, body: dict[str, Any] | None = None) -> Any:
    """The answer, or None if the cluster does not exist. It starts faster than with urllib."""
    host, port = os.environ["ADDRESS"].split(":")
    content = json.dumps(body) if body else ""
    with socket.create_connection((host, int(port))) as connection:
        connection.sendall(
            f"{'POST' if body else 'GET'} /api/2.1/clusters/{target} HTTP/1.1\r\n"
            f"Authorization: Bearer {os.environ['TOKEN']}\r\n"
            f"Content-Length: {len(content)}\r\n\r\n{content}".encode()
        )
        answer = json.loads(connection.makefile("rb").read().partition(b"\r\n\r\n")[2])
    if "error_code" not in answer:
        return answer
    if "does not exist" in answer["message"]:
        return None
    sys.exit(f"{answer['error_code']}: {answer['message']}")


def remember(cluster_id: str) -> None:
    with open(os.environ["WINDLASS_OUTPUT"], "a") as outputs:
        print(f"cluster_id={cluster_id}", file=outputs)


def find() -> Any:
    if CLUSTER_ID:
        return call(f"get?cluster_id={CLUSTER_ID}")
    page = {"next_page_token": "0"}
    while "next_page_token" in page:
        answer = call(f"list?page_token={page['next_page_token']}")
        for cluster in answer["clusters"]:
            if cluster["custom_tags"].get("key") == KEY:
                remember(cluster["cluster_id"])
                return cluster
        page = answer
    return None


def observe() -> None:
    cluster = find()
    if cluster is None:
        print("absent")
        return
    if cluster["num_workers"] != WORKERS:
        print(f"drift: num_workers is {cluster['num_workers']}")
    print(cluster["state_message"])
    print(cluster["state"])
    print("stderr is no part of the state", file=sys.stderr)


def main(verb: str) -> None:
    named = {"cluster_id": CLUSTER_ID}
    if verb == "observe":
        observe()
    elif verb == "create":
        remember(call("create", SPEC)["cluster_id"])
    elif verb != "update":
        call(verb, named)
    elif find()["state"] == "RUNNING":
        call("resize", {**named, "num_workers": WORKERS})
    else:
        call("edit", {**named, **SPEC})


if __name__ == "__main__":
    main(sys.argv[1])
