"""Jobs, which take a step each time that one is looked at.

A template has a `name`, and optionally: `organization`; `ask`, the fields that it prompts for;
`claims`, those that it only says it does; `defaults`; `survey`; `passwords`; `nodes` (names of
templates, which makes it a workflow); `slices`; `node_type`, if it is a node that runs no
playbook, such as "workflow_approval". Of its jobs: `lines`, the events' text; `late`
and `lost`, counters that are saved after the end or never; `artifacts`; `gate`, which they run
until; `slow_cancel`, a gate that a cancel waits for; `statuses`, one a launch; `explanation`;
`unreadable`; `ends_before_cancel`; `never_saved`, if their events are never declared complete.
"""

import json
from datetime import UTC, datetime
from pathlib import Path

FINAL = {"successful", "failed", "error", "canceled"}


def is_open(gate: str) -> bool:
    return Path("gates", gate).exists()


def trace(line: str) -> None:
    with open("trace", "a") as file:
        file.write(line + "\n")


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


class Job:
    def __init__(self, jobs: dict, template: dict, values: dict, children: list[tuple]) -> None:
        self.id = 100 + len(jobs)
        jobs[self.id] = self
        self.jobs, self.template, self.values = jobs, template, values
        self.type = "workflow_job" if children else "job"
        self.ahead, self.children = list(children), []
        self.status, self.created, self.finished = "pending", now(), None
        self.cancelling = False
        self.looks_since_end = 0
        statuses = template.get("statuses")
        self.fate = statuses.pop(0) if statuses and not children else "successful"
        Path("awx").mkdir(exist_ok=True)
        Path(f"awx/{self.id}.json").write_text(json.dumps(values))

    def step(self) -> None:
        template = self.template
        if self.status in FINAL:
            self.looks_since_end += 1
        elif self.cancelling:
            if "slow_cancel" not in template or is_open(template["slow_cancel"]):
                for job in [*self.children, self]:
                    job.end("canceled")
        elif self.status == "pending":
            self.status = "running"
        elif self.type == "workflow_job":
            self.step_nodes()
        elif "gate" not in template or is_open(template["gate"]):
            self.end(self.fate)

    def step_nodes(self) -> None:
        last = self.children[-1] if self.children else None
        if last and last.status not in FINAL:
            last.step()
        elif last and last.status != "successful":
            self.end("failed")
        elif self.ahead:
            self.children.append(Job(self.jobs, *self.ahead.pop(0)))
        else:
            self.end("successful")

    def end(self, status: str) -> None:
        if self.status not in FINAL:
            self.status, self.finished = status, now()
            trace(f"end {self.template['name']}")

    def events_are_saved(self) -> bool:
        if self.template.get("never_saved"):
            return False
        return self.status in FINAL and self.looks_since_end >= ("late" in self.template)

    def events(self) -> list[dict]:
        """Those that have been saved."""
        if self.status == "pending":
            return []
        made = [("runner_on_ok", line, {}) for line in self.template.get("lines", ["ok: [web1]"])]
        if self.status == "failed" and "explanation" not in self.template:
            for message, ignored in [("disk is full", None), ("no matter", True)]:
                data = {"res": {"msg": message}, "ignore_errors": ignored}
                made.append(("runner_on_failed", f"fatal: [web1]: {message}", data))
        absent = self.template.get("lost", [])
        if not self.events_are_saved():
            absent = absent + self.template.get("late", [])
        return [
            {
                "id": self.id * 10_000 - counter,
                "counter": counter,
                "event": event,
                "event_data": data,
                "host_name": "web1",
                "play": "Main",
                "task": "Do it",
                "stdout": f"\x1b[0;32m{text}\x1b[0m",
                "start_line": counter - 1,
                "end_line": counter,
            }
            for counter, (event, text, data) in enumerate(made, 1)
            if counter not in absent
        ]

    def summary(self, prefix: str) -> dict:
        url = f"{prefix}{self.type}s/{self.id}/"
        below = "job_events" if self.type == "job" else "workflow_nodes"
        summary = {
            "id": self.id,
            "type": self.type,
            "url": url,
            "related": {name: f"{url}{name}/" for name in ("cancel", below)},
            "name": self.template["name"],
            "status": self.status,
            "failed": self.status in FINAL - {"successful"},
            "created": self.created,
            "finished": self.finished,
            "job_explanation": self.template.get("explanation", "") if self.finished else "",
            "extra_vars": json.dumps(self.values["extra_vars"]),
        }
        summary |= {key: value for key, value in self.values.items() if key != "extra_vars"}
        if self.type == "job":
            summary["job_slice_count"] = self.template.get("slices", 1)
        return summary

    def detail(self, prefix: str) -> dict:
        detail = self.summary(prefix) | {"result_traceback": ""}
        if self.type == "job":
            artifacts = self.template.get("artifacts", {}) if self.finished else {}
            hidden = "$hidden due to Ansible no_log flag$"
            detail["artifacts"] = hidden if "_ansible_no_log" in artifacts else artifacts
            detail["event_processing_finished"] = self.events_are_saved()
        return detail
