"""The part of AWX's REST API that launches and follows jobs."""

import json
import operator
from urllib.parse import urlencode

from jobs import FINAL, Job, trace

GATES = {
    "extra_vars": "variables",
    "limit": "limit",
    "job_tags": "tags",
    "skip_tags": "skip_tags",
    "inventory": "inventory",
}
COMPARISONS = {"": operator.eq, "gt": operator.gt, "gte": operator.ge}
ANSWER_TYPES = {"text": str, "integer": int}


class Refusal(Exception):
    def __init__(self, status: int, body: str | dict) -> None:
        self.status = status
        self.body = {"detail": body} if isinstance(body, str) else body


class Api:
    def __init__(self, config: dict) -> None:
        self.config = config
        self.prefix = "/api/controller/v2/" if config.get("gateway") else "/api/v2/"
        self.templates = dict(enumerate(config["templates"], 1))
        self.jobs: dict[int, Job] = {}

    def root(self) -> dict:
        if self.config.get("gateway"):
            return {"apis": {"gateway": "/api/gateway/", "controller": "/api/controller/"}}
        return {"current_version": self.prefix, "available_versions": {"v2": self.prefix}}

    def get(self, path: list[str], query: dict) -> dict:
        def page(items: list[dict]) -> dict:
            return self.page(path, query, items)

        match path:
            case [""]:
                lists = ("job_templates", "workflow_job_templates", "inventories")
                return {name: f"{self.prefix}{name}/" for name in lists}
            case ["inventories"]:
                inventories = enumerate(self.config.get("inventories", []), 51)
                return page([owned(id, inventory) for id, inventory in inventories])
            case ["job_templates" | "workflow_job_templates" as sort]:
                ids = [id for id, it in self.templates.items() if list_of(it) == sort]
                return page([self.describe(id) for id in ids])
            case [("job_templates" | "workflow_job_templates") as sort, id, below]:
                template = self.template(sort, id)
                if below == "launch":
                    return prompts(template)
                if below == "workflow_nodes" and "nodes" in template:
                    return page([self.node(*it) for it in enumerate(template["nodes"], 1)])
                if below == "survey_spec":
                    return {"spec": template["survey"]} if "survey" in template else {}
                if below in job_lists(template):
                    sort = "job" if below == "jobs" else "workflow_job"
                    jobs = [it for it in self.jobs.values() if it.template is template]
                    return page([it.summary(self.prefix) for it in jobs if it.type == sort])
            case ["jobs" | "workflow_jobs" as sort, id]:
                job = self.job(sort, id)
                job.step()
                return job.detail(self.prefix)
            case ["jobs", id, "job_events"]:
                events = self.job("jobs", id).events()
                if not query.get("no_truncate"):
                    events = [it | {"stdout": it["stdout"][:1024]} for it in events]
                return page(events)
            case ["workflow_jobs", id, "workflow_nodes"]:
                workflow = self.job("workflow_jobs", id)
                nodes = [
                    {"job": job.id, "summary_fields": {"job": job.summary(self.prefix)}}
                    for job in workflow.children
                ] + [{"job": None, "summary_fields": {}} for _ in workflow.ahead]
                return page([node | {"id": id} for id, node in enumerate(nodes, 1)])
        raise Refusal(404, "Not found.")

    def post(self, path: list[str], body: dict) -> tuple[int, dict | None]:
        match path:
            case [("job_templates" | "workflow_job_templates") as sort, id, "launch"]:
                return 201, self.launch(self.template(sort, id), body)
            case ["jobs" | "workflow_jobs" as sort, id, "cancel"]:
                job = self.job(sort, id)
                if job.template.get("ends_before_cancel"):
                    job.end("successful")
                if job.status in FINAL:
                    raise Refusal(405 if self.config.get("superuser") else 403, "Not allowed.")
                trace(f"cancel {job.template['name']}")
                job.cancelling = True
                return 202, None
        raise Refusal(405, 'Method "POST" not allowed.')

    def launch(self, template: dict, body: dict) -> dict:
        values = defaults(template)
        ignored, errors = {}, {}
        survey = template.get("survey", [])
        variables = body.pop("extra_vars", {})
        for field, value in body.items():
            if field not in GATES or not isinstance(value, int if field == "inventory" else str):
                errors[field] = ["Incorrect type, or no such field."]
            elif field in template.get("ask", []):
                values[field] = value
            elif value != values[field]:
                ignored[field] = value
        for name, value in variables.items():
            if "extra_vars" in template.get("ask", []) or name in [q["variable"] for q in survey]:
                values["extra_vars"][name] = value
            elif values["extra_vars"].get(name) != value:
                ignored.setdefault("extra_vars", {})[name] = value
        for question in survey:
            name = question["variable"]
            if name not in variables and question.get("required"):
                errors["variables_needed_to_start"] = [f"'{name}' value missing"]
            elif name in variables and type(variables[name]) is not ANSWER_TYPES[question["type"]]:
                wanted = f"Value {variables[name]} for '{name}' expected to be {question['type']}."
                errors["variables_needed_to_start"] = [wanted]
        if template.get("passwords"):
            errors["passwords_needed_to_start"] = template["passwords"]
        if values["inventory"] is None:
            errors["resources_needed_to_start"] = ["Job Template Inventory is missing."]
        if "nodes" in template:
            errors |= {field: ["Field is not configured to prompt on launch."] for field in ignored}
        if errors:
            raise Refusal(400, errors)

        job = Job(self.jobs, template, values, self.children(template, values, body))
        trace(f"launch {template['name']}")
        return job.detail(self.prefix) | {job.type: job.id, "ignored_fields": ignored}

    def children(self, template: dict, values: dict, given: dict) -> list[tuple]:
        """The jobs below one. A node keeps only the given fields that its template prompts for."""
        children = [(template, values, [])] * template.get("slices", 0)
        for name in template.get("nodes", []):
            node = self.templates[self.id_of(name)]
            if "node_type" not in node:
                taken = {key: it for key, it in given.items() if key in node.get("ask", [])}
                own = defaults(node) | taken | {"extra_vars": values["extra_vars"]}
                children.append((node, own, self.children(node, own, taken)))
        return children

    def id_of(self, name: str) -> int:
        return next(id for id, it in self.templates.items() if it["name"] == name)

    def node(self, id: int, name: str) -> dict:
        template = self.templates[self.id_of(name)]
        sort = template.get("node_type", "workflow_job" if "nodes" in template else "job")
        summary = {"id": self.id_of(name), "name": name, "unified_job_type": sort}
        return {
            "id": id,
            "unified_job_template": summary["id"],
            "summary_fields": {"unified_job_template": summary},
        }

    def page(self, path: list[str], query: dict, items: list[dict]) -> dict:
        filters = dict(query)
        size, number = min(int(filters.pop("page_size", 25)), 200), int(filters.pop("page", 1))
        order = filters.pop("order_by", "id")
        filters.pop("no_truncate", None)
        for key, value in filters.items():
            field, _, how = key.partition("__")
            if key == "organization__name":
                items = [it for it in items if organization(it) == value]
            elif field in ("id", "counter", "start_line") and how in COMPARISONS:
                items = [it for it in items if COMPARISONS[how](it[field], int(value))]
            elif key == "name":
                items = [it for it in items if it["name"] == value]
            else:
                raise Refusal(400, f"Filtering on {key} is not allowed.")
        items = sorted(items, key=operator.itemgetter(order.lstrip("-")), reverse="-" in order)
        following = f"{self.prefix}{'/'.join(path)}/?{urlencode(query | {'page': number + 1})}"
        return {
            "count": len(items),
            "next": following if len(items) > size * number else None,
            "previous": None,
            "results": items[size * (number - 1) : size * number],
        }

    def describe(self, id: int) -> dict:
        template = self.templates[id]
        url = f"{self.prefix}{list_of(template)}/{id}/"
        related = {it: f"{url}{it}/" for it in ("launch", "survey_spec", *job_lists(template))}
        sort = list_of(template).removesuffix("s")
        return owned(id, template) | {"type": sort, "url": url, "related": related}

    def template(self, sort: str, id: str) -> dict:
        template = self.templates.get(int(id)) if id.isdigit() else None
        if template is None or list_of(template) != sort:
            raise Refusal(404, "Not found.")
        return template

    def job(self, sort: str, id: str) -> Job:
        job = self.jobs.get(int(id))
        if job is None or f"{job.type}s" != sort:
            raise Refusal(404, "Not found.")
        if job.template.get("unreadable"):
            raise Refusal(403, "You do not have permission to perform this action.")
        return job


def list_of(template: dict) -> str:
    return "workflow_job_templates" if "nodes" in template else "job_templates"


def job_lists(template: dict) -> tuple[str, ...]:
    return ("workflow_jobs",) if "nodes" in template else ("jobs", "slice_workflow_jobs")


def owned(id: int, thing: dict) -> dict:
    owner = {"name": thing.get("organization", "Default")}
    return {"id": id, "name": thing["name"], "summary_fields": {"organization": owner}}


def organization(item: dict) -> str:
    return item["summary_fields"]["organization"]["name"]


def defaults(template: dict) -> dict:
    values = {"limit": "", "job_tags": "", "skip_tags": "", "inventory": 50, "extra_vars": {}}
    return json.loads(json.dumps(values | template.get("defaults", {})))


def prompts(template: dict) -> dict:
    asked = template.get("ask", []) + template.get("claims", [])
    own = defaults(template)
    required = [it["variable"] for it in template.get("survey", []) if it.get("required")]
    return {f"ask_{gate}_on_launch": field in asked for field, gate in GATES.items()} | {
        "survey_enabled": "survey" in template,
        "variables_needed_to_start": required,
        "passwords_needed_to_start": template.get("passwords", []),
        "inventory_needed_to_start": own["inventory"] is None,
        "defaults": own
        | {"extra_vars": json.dumps(own["extra_vars"]), "inventory": {"id": own["inventory"]}},
    }
