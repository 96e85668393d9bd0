"""Takes a cluster through its whole life with the official SDK: HOST TOKEN CLIENT_ID SECRET."""

import sys
from collections.abc import Callable

from databricks.sdk import WorkspaceClient
from databricks.sdk.errors import DatabricksError
from databricks.sdk.service.compute import State


def refusal(call: Callable[[], object]) -> DatabricksError:
    try:
        call()
    except DatabricksError as error:
        return error
    raise AssertionError("the call was not refused")


def main(host: str, token: str, client_id: str, secret: str) -> None:
    # With `auth_type` pinned, the SDK looks for credentials nowhere else.
    clusters = WorkspaceClient(host=host, token=token, auth_type="pat").clusters
    robot = WorkspaceClient(
        host=host, client_id=client_id, client_secret=secret, auth_type="oauth-m2m"
    ).clusters

    made = clusters.create_and_wait("15.4.x", cluster_name="sdk", num_workers=1)
    cluster_id = made.cluster_id
    assert cluster_id and made.state == State.RUNNING and made.node_type_id
    assert [it.cluster_id for it in robot.list()][3:] == [cluster_id]
    assert refusal(lambda: clusters.start(cluster_id)).error_code == "INVALID_STATE"

    assert clusters.resize_and_wait(cluster_id, num_workers=3).num_workers == 3
    edited = clusters.edit_and_wait(cluster_id, "16.4.x", num_workers=2)
    assert (edited.spark_version, edited.state) == ("16.4.x", State.RUNNING)
    assert robot.delete_and_wait(cluster_id).state == State.TERMINATED
    assert robot.start_and_wait(cluster_id).state == State.RUNNING

    clusters.permanent_delete(cluster_id)
    assert type(refusal(lambda: clusters.get(cluster_id))).__name__ == "ResourceDoesNotExist"


if __name__ == "__main__":
    main(*sys.argv[1:])
