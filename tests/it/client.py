"""Uses the client that openapi-python-client has generated into the current folder."""

import sys
import time

from client import Client
from client.api.jobs import get_job
from client.api.regressions import get_package, run_regression, search_regressions
from client.models import At, JobState, RunOptions

with Client(base_url=sys.argv[1], raise_on_unexpected_status=True) as client:
    (hit,) = search_regressions.sync(client=client, q="tag:time durations").hits
    job = run_regression.sync(hit.id, client=client, body=RunOptions(at=At.ALL))
    while job.state in (JobState.QUEUED, JobState.RUNNING):
        time.sleep(0.2)
        job = get_job.sync(job.id, client=client)
    print(hit.id, job.state.value, *(job.result[version]["verdict"] for version in ("wc", "ric", "buggy", "rfc")))
    with open("bug.tar.zst", "wb") as file:
        file.write(get_package.sync(hit.id, client=client).payload.read())
