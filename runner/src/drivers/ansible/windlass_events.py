"""An Ansible callback that tells the Windlass runner what a playbook does.

It appends one JSON object a line to the file $WINDLASS_ANSIBLE_EVENTS.
"""

from __future__ import annotations

import json
import math
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from ansible.plugins.callback import CallbackBase

if TYPE_CHECKING:
    from ansible.executor.stats import AggregateStats
    from ansible.executor.task_result import CallbackTaskResult
    from ansible.playbook.play import Play
    from ansible.playbook.task import Task

# The whole numbers that the runner reads exactly.
INTEGERS = range(-(2**63), 2**64)


def _plain(value: object) -> object:
    """Give a value in JSON's types. What JSON has no type for, such as a date, becomes text."""
    if isinstance(value, Mapping):
        # json makes text of a key that is a number, a boolean or null.
        keys = (str(it) if isinstance(it, (tuple, frozenset)) else _plain(it) for it in value)
        return dict(zip(keys, map(_plain, value.values()), strict=True))
    if isinstance(value, (list, tuple, set, frozenset)):
        return [_plain(item) for item in value]
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    is_integer = isinstance(value, int) and int(value) in INTEGERS
    if value is None or is_integer or (isinstance(value, float) and math.isfinite(value)):
        return value
    return str(value)


def _does(task: Task, action: str) -> bool:
    return str(task.action).rpartition(".")[2] == action


def _cause(result: Mapping[str, object]) -> str:
    """Say why a task failed. Text is cut only between lines, so that masking still finds it."""
    items = result.get("results")
    for item in items if isinstance(items, list) else []:
        if isinstance(item, Mapping) and item.get("failed"):
            return _cause(item)
    message = result.get("msg") or result.get("reason") or result.get("censored")
    if message and not isinstance(message, str):
        message = json.dumps(_plain(message), ensure_ascii=False)
    stderr = str(result.get("stderr") or "").strip().splitlines()
    return ": ".join(str(part) for part in [message, *stderr[-1:]] if part)


class CallbackModule(CallbackBase):
    """Runs beside the callback that prints the ordinary log."""

    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "windlass_events"
    CALLBACK_NEEDS_ENABLED = False

    def __init__(self) -> None:
        """Take the file's name out of the environment, so that no nested playbook writes to it."""
        super().__init__()
        self._path = os.environ.pop("WINDLASS_ANSIBLE_EVENTS", None)
        self.disabled = self._path is None
        self._shown: set[str] = set()
        self._hidden: set[str] = set()
        self._has_hidden = False

    def _emit(self, event: str, **fields: object) -> None:
        if self._path is None:
            return
        line = json.dumps(_plain({"event": event, **fields}), ensure_ascii=False)
        with open(self._path, "a", encoding="utf-8", errors="replace") as events:
            events.write(line + "\n")

    def _result(self, result: CallbackTaskResult, status: str, cause: str = "") -> None:
        self._emit(
            "result",
            host=result._host.get_name(),
            task=str(result._task.get_name()),
            status=status,
            cause=cause,
        )

    def _note_stats(self, task: Task, result: Mapping[str, object]) -> None:
        """Note the names that a `set_stats` task sets, and whether `no_log` hides them."""
        items = result.get("results")
        for item in items if isinstance(items, list) else []:
            if isinstance(item, Mapping):
                self._note_stats(task, item)
        stats = result.get("ansible_stats")
        if isinstance(stats, Mapping):
            self._shown.update(stats["data"])
            self._emit("set", data=stats["data"])
        elif "censored" in result and _does(task, "set_stats"):
            self._has_hidden = True
            data = task.args.get("data")
            self._hidden.update(data if isinstance(data, Mapping) else [])

    def v2_playbook_on_play_start(self, play: Play) -> None:
        """Report that a play starts."""
        self._emit("play", name=str(play.get_name()))

    def v2_playbook_on_no_hosts_matched(self) -> None:
        """Report that the play has no hosts."""
        self._emit("no_hosts")

    def v2_playbook_on_task_start(self, task: Task, is_conditional: bool) -> None:
        """Report that a task starts."""
        tags = [str(tag) for tag in task.tags]
        gathers = _does(task, "gather_facts")
        self._emit("task", name=str(task.get_name()), gathers=gathers, tags=tags)

    def v2_playbook_on_handler_task_start(self, task: Task) -> None:
        """Report that a handler starts."""
        self._emit("task", name=str(task.get_name()), gathers=False, tags=[])

    def v2_runner_on_start(self, host: object, task: Task) -> None:
        """Report that a task starts on a host."""
        self._emit("start", host=str(host))

    def v2_runner_on_ok(self, result: CallbackTaskResult) -> None:
        """Report that a task passed on a host."""
        self._note_stats(result._task, result._result)
        self._result(result, "changed" if result._result.get("changed") else "ok")

    def v2_runner_on_skipped(self, result: CallbackTaskResult) -> None:
        """Report that a task was skipped on a host."""
        self._result(result, "skipped")

    def v2_runner_on_failed(self, result: CallbackTaskResult, ignore_errors: bool = False) -> None:
        """Report that a task failed on a host."""
        self._result(result, "ignored" if ignore_errors else "failed", _cause(result._result))

    def v2_runner_on_unreachable(self, result: CallbackTaskResult) -> None:
        """Report that a host did not answer."""
        status = "ignored" if result._task.ignore_unreachable else "unreachable"
        self._result(result, status, _cause(result._result))

    def v2_playbook_on_stats(self, stats: AggregateStats) -> None:
        """Report the recap, and what `set_stats` has set for the whole run."""
        data = stats.custom.get("_run", {})
        unseen = set(data) - self._shown if self._has_hidden else set()
        failed = [host for hosts in (stats.failures, stats.dark) for host in hosts if hosts[host]]
        self._emit(
            "recap",
            failed=sorted(set(failed)),
            data=data,
            hidden=[str(name) for name in self._hidden | unseen],
        )
