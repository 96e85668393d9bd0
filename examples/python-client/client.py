"""Applies a manifest to a Windlass scheduler, or retries a resource, and follows what comes of it.

WINDLASS_SERVER is the scheduler's URL, and WINDLASS_TOKEN a token. The exit code is 0 if every
resource became Ready, 1 if one did not, and 2 if a call failed.
"""

import argparse
import os
import sys
import uuid
from pathlib import Path
from urllib.parse import urlsplit

import grpc
from windlass.v1 import resources_pb2, resources_pb2_grpc, runs_pb2, runs_pb2_grpc

# One resource or run can be larger than the 4 MiB that gRPC accepts by default.
CHANNEL_OPTIONS = [("grpc.max_receive_message_length", -1)]


def connect(url: str) -> grpc.Channel:
    server = urlsplit(url)
    if server.scheme == "https":
        return grpc.secure_channel(server.netloc, grpc.ssl_channel_credentials(), CHANNEL_OPTIONS)
    return grpc.insecure_channel(server.netloc, CHANNEL_OPTIONS)


class Client:
    def __init__(self, channel: grpc.Channel, token: str) -> None:
        self.resources = resources_pb2_grpc.ResourcesStub(channel)
        self.runs = runs_pb2_grpc.RunsStub(channel)
        self.metadata = (("authorization", f"Bearer {token}"),)

    def apply(self, path: Path) -> list[resources_pb2.ApplyResult]:
        """Stores a file's documents, and gives the results for those that are Resources."""
        file = resources_pb2.ManifestFile(name=str(path), content=path.read_bytes())
        # With a request id, sending the same request again would be safe.
        request = resources_pb2.ApplyRequest(files=[file], request_id=str(uuid.uuid4()))
        results = self.resources.Apply(request, metadata=self.metadata).results
        return [result for result in results if result.kind == "Resource"]

    def retry(self, namespace: str, name: str) -> None:
        """Runs again the tasks that did not succeed."""
        request = runs_pb2.RetryRequest(
            namespace=namespace, name=name, request_id=str(uuid.uuid4())
        )
        print(self.runs.Retry(request, metadata=self.metadata).message)

    def follow_log(self, namespace: str, name: str, run: int) -> None:
        """Prints what a run's tasks print until it ends; of one that is over, the last log."""
        request = runs_pb2.LogsRequest(namespace=namespace, name=name, run=run, follow=True)
        for response in self.runs.Logs(request, metadata=self.metadata):
            # A retry keeps the logs of the tasks that it does not repeat.
            if response.run != run:
                continue
            for line in response.lines:
                print(f"{response.task} | {line}", flush=True)

    def watch(self, namespace: str, name: str) -> bool:
        """Follows a resource until nothing more is to come, and says whether it is Ready."""
        request = resources_pb2.WatchResourcesRequest(
            namespace=namespace, name=name, omit_spec=True
        )
        followed = 0
        for response in self.resources.Watch(request, metadata=self.metadata):
            for resource in response.resources:
                status = resource.status
                if status.last_run.number > followed:
                    followed = status.last_run.number
                    self.follow_log(namespace, name, followed)
                if status.activity != resources_pb2.ACTIVITY_WORKING:
                    return report(name, status)
            if response.removed:
                break
        print(f"{name} is gone")
        return False


def report(name: str, status: resources_pb2.ResourceStatus) -> bool:
    ready = next(condition for condition in status.conditions if condition.type == "Ready")
    print(f"{name}: Ready is {ready.status} ({ready.reason}) {ready.message}")
    for key, value in sorted(status.outputs.items()):
        print(f"  {key}={value}")
    return ready.status == "True"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("apply").add_argument("file", type=Path)
    retry = commands.add_parser("retry")
    retry.add_argument("name")
    retry.add_argument("-n", "--namespace", default="default")
    arguments = parser.parse_args()
    token = os.environ.get("WINDLASS_TOKEN") or parser.error("set WINDLASS_TOKEN to a token")

    with connect(os.environ.get("WINDLASS_SERVER", "http://127.0.0.1:7420")) as channel:
        client = Client(channel, token)
        try:
            if arguments.command == "apply":
                names = [(it.namespace, it.name) for it in client.apply(arguments.file)]
            else:
                client.retry(arguments.namespace, arguments.name)
                names = [(arguments.namespace, arguments.name)]
            ready = [client.watch(namespace, name) for namespace, name in names]
        except grpc.RpcError as error:
            print(f"error: {error.code().name}: {error.details()}", file=sys.stderr)
            return 2
        except OSError as error:
            print(f"error: {error}", file=sys.stderr)
            return 2
    return 0 if all(ready) else 1


if __name__ == "__main__":
    sys.exit(main())
