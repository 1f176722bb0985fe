"""Trains with --resume, kills the run at random moments, and lets the last try finish.

Each try is forked, so that torch is imported only once. Takes the dataset and options as JSON.
"""

import json
import os
import random
import signal
import sys
import time
from pathlib import Path

import torch._dynamo  # noqa: F401  (an optimiser's first step would import it)

import onelook
import onelook.training.session

data, options = sys.argv[1], json.loads(sys.argv[2])
rng, run = random.Random(0), onelook.Run(Path(options["out"]))
for attempt in range(11):
    if not (child := os.fork()):
        onelook.train(data, resume=True, **options)
        os._exit(0)
    if attempt < 10:
        # The first two die while starting, the next in each tenth of the run, the last at its end.
        goal = 1 if attempt == 9 else (attempt - 1 + rng.random()) / 9
        while attempt > 1 and max([e.get("progress", 0) for e in run.events()], default=0) < goal:
            assert not os.waitpid(child, os.WNOHANG)[0]
            time.sleep(0.005)
        time.sleep(rng.uniform(0, 0.1) + 0.25 * (attempt == 1))
        os.kill(child, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status == (-signal.SIGKILL if attempt < 10 else 0), (attempt, status)
