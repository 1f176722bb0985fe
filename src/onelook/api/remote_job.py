"""What a server runs, in a job's folder. Its messages and events are read from there."""

import json
import sys
import time
from contextlib import nullcontext
from pathlib import Path

from onelook.api.console import show_messages
from onelook.core.errors import OnelookError
from onelook.remote.parcel import unpack_dataset
from onelook.training import session


def main() -> None:
    started, about = time.monotonic(), json.loads(Path("job.json").read_bytes())
    show_messages()
    dataset = unpack_dataset(Path(), about["name"])
    options = about["options"] | {"out": "run", "resume": Path("run").exists()}
    try:
        session.train(
            lambda _: dataset, "run", options, started, lambda: nullcontext(lambda _: None)
        )
    except OnelookError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
