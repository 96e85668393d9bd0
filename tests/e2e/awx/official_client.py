"""Launches and follows jobs on the server at the given URL with awxkit, AWX's own client."""

import sys

from awxkit import api, config
from awxkit.cli.stdout import monitor

config.base_url = sys.argv[1]
root = api.Api()
root.connection.login(token="t0ken-value")
v2 = root.get().available_versions.v2.get()

template = v2.job_templates.get(name="Deploy").results[0]
job = template.launch({"limit": "web1", "extra_vars": {"size": 3}})
job.wait_until_completed(interval=0.1).assert_successful()
monitor(job, None, interval=0)
print("artifact", job.artifacts.port)

for lists, name in [(v2.workflow_job_templates, "Flow"), (v2.job_templates, "Sliced")]:
    job = lists.get(name=name).results[0].launch()
    job.wait_until_completed(interval=0.1).assert_successful()
    print(name, job.type, job.related.workflow_nodes.get().count)
