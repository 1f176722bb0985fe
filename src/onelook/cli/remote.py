from json import dumps
from pathlib import Path

from cyclopts import App

app = App(name="remote", help="List, follow, fetch and stop the jobs of `train --on`.", sort_key=9)


@app.command(name="list")
def list_jobs(host: str, /, *, json: bool = False) -> None:
    """List a server's jobs, oldest first.

    Parameters
    ----------
    host
        As given to --on.
    json
        Print a JSON list.
    """
    from onelook.api import remote
    from onelook.cli.tables import print_table

    jobs = remote.jobs(host)
    if json:
        print(dumps(jobs))
    else:
        rows = [[j["job"], j["name"], j["state"], f"{j['progress']:.0%}", j["ap"]] for j in jobs]
        print_table(["job", "dataset", "state", "done", "AP"], rows)


@app.command
def follow(host: str, job: str | None = None, /, *, out: Path | None = None) -> None:
    """Show a job's progress, by default the latest's, and fetch its run when it ends.

    Parameters
    ----------
    out
        A new folder for the run. By default, one under runs/.
    """
    from onelook.api import remote

    run = remote.follow(host, job, out)
    print(f"Model: {run.model}\nReport: {run.report}")


@app.command
def fetch(host: str, job: str | None = None, /, *, out: Path | None = None) -> None:
    """Fetch a job's run as it stands, by default the latest's.

    Parameters
    ----------
    out
        A new folder for the run. By default, one under runs/.
    """
    from onelook.api import remote

    print(f"Run: {remote.fetch(host, job, out).folder}")


@app.command
def stop(host: str, job: str | None = None, /) -> None:
    """Stop a job, by default the latest. It exports its best weights, and can be resumed."""
    from onelook.api import remote

    print(f"The job is {remote.stop(host, job)}.")
