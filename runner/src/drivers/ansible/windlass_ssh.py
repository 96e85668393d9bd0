"""An Ansible callback that holds SSH connections to the task's `knownHosts`, and to its attempt.

A project can set ssh's options in ansible.cfg, in its inventory, in a play and in an ssh_config.
ssh takes the first value that it finds for an option, and `ssh_args` comes first on its command
line. So our options go in front of whatever `ssh_args` Ansible has worked out for a connection.

$WINDLASS_ANSIBLE_SSH holds the settings as JSON.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import shlex
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.callback import CallbackBase
from ansible.plugins.connection import ConnectionBase

ARGUMENTS = ("ssh_args", "ssh_common_args", "ssh_extra_args")
NO_SHARING = re.compile(r"ControlPath[= ]+[\"']?none\b", re.IGNORECASE)
# Each of these could make ssh accept a key that is not in the task's file.
STRICT = (
    "StrictHostKeyChecking=yes",
    "GlobalKnownHostsFile=/dev/null",
    "NoHostAuthenticationForLocalhost=no",
    "VerifyHostKeyDNS=no",
    "UpdateHostKeys=no",
    # OpenSSH before 8.5 lacks the next option. A narrower list would replace the project's own.
    "IgnoreUnknown=*",
    "KnownHostsCommand=none",
)


def _quoted(path: str) -> str:
    return '"' + path.replace("%", "%%") + '"'


def _options(connection: ConnectionBase, *names: str) -> str:
    return " ".join(str(connection.get_option(it)) for it in names if connection.has_option(it))


def _control_path(connection: ConnectionBase, sockets: str) -> str:
    """Name a socket of this attempt: a connection that another opened would skip every check."""
    if NO_SHARING.search(_options(connection, *ARGUMENTS)):
        return "none"
    # ssh's own %C is too long for the path of a socket. One address may lie behind two jump hosts.
    target = _options(connection, "host", "port", "remote_user", *ARGUMENTS)
    return _quoted(f"{sockets}/{hashlib.sha256(target.encode()).hexdigest()[:10]}")


def _confine(connection: ConnectionBase, sockets: str, known_hosts: str | None) -> None:
    if not connection.has_option("ssh_args"):
        if known_hosts and connection.has_option("host_key_checking"):
            raise AnsibleError(
                f"the connection `{connection.transport}` cannot check keys against `knownHosts`: "
                "use `ssh`, or take `knownHosts` out of the Secret"
            )
        return
    options = [f"ControlPath={_control_path(connection, sockets)}"]
    if known_hosts:
        options += [f"UserKnownHostsFile={_quoted(known_hosts)}", *STRICT]
        if connection.has_option("host_key_checking"):
            connection.set_option("host_key_checking", True)
    ours = shlex.join(word for option in options for word in ("-o", option))
    connection.set_option("ssh_args", f"{ours} {connection.get_option('ssh_args') or ''}")


class CallbackModule(CallbackBase):
    """Takes no events. It is loaded before Ansible forks the workers that connect."""

    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "windlass_ssh"
    CALLBACK_NEEDS_ENABLED = False

    def __init__(self) -> None:
        """Take the settings out of the environment, so that a nested playbook is left alone."""
        super().__init__()
        self.disabled = True
        settings = os.environ.pop("WINDLASS_ANSIBLE_SSH", None)
        if settings is None:
            return
        original = ConnectionBase.set_options

        def set_options(connection: ConnectionBase, *args: Any, **kwargs: Any) -> None:
            original(connection, *args, **kwargs)
            _confine(connection, **json.loads(settings))

        ConnectionBase.set_options = set_options  # type: ignore[method-assign, assignment]
