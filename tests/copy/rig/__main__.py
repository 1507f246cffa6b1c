"""Keeps Trino and the stand-ins running over the sample shop, to try the copy by hand."""

import argparse
import os
import signal
import sys
from datetime import timedelta
from pathlib import Path
from threading import Thread

from conftest import ROOT
from rig import cloud, trino
from rig.athena import Execution
from rig.wire import Request


def report(execution: Execution) -> None:
    execution.ended.wait()
    cause = execution.error["ErrorMessage"] if execution.error else ""
    figures = f"{execution.seconds:.2f} s, {execution.scanned_bytes} bytes"
    print(f"-- {execution.state} in {figures} {cause}\n{execution.statement}\n", file=sys.stderr, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/test-copy --rig", description=__doc__)
    parser.add_argument("--hours-behind", type=float, default=3, help="where DynamoDB's clock starts (default: 3)")
    parser.add_argument("--large", action="store_true", help="tune Trino for large data, not for small statements")
    options = parser.parse_args()
    binary = Path(os.environ["DYNASK_BINARY"])
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())

    with (
        trino.running(for_large_data=options.large) as engine,
        cloud.running(binary, engine, behind=timedelta(hours=options.hours_behind)) as aws,
    ):
        aws.configure((ROOT / "examples/shop.toml").read_text(), tables=["Orders", "Customers"], max_age_hours=None)
        signal.signal(signal.SIGUSR1, lambda *_: aws.clock.advance(hours=1))

        def report_statement(request: Request) -> None:
            if request.operation == "StartQueryExecution":
                _, execution = aws.athena.tokens[request.json["ClientRequestToken"]]
                Thread(target=report, args=(execution,), daemon=True).start()

        aws.traffic.after.append(report_statement)
        variables = aws.variables | {
            "AWS_EC2_METADATA_DISABLED": "true",
            "DYNASK_CONFIG": str(aws.folder / "dynask.toml"),
            "DYNASK_COPY_LIVE_SECONDS": "0",
            "DYNASK_TEST_TRINO": engine.url,
        }
        for name, value in variables.items():
            print(f"export {name}={value}")
        print(f"# The bucket is {aws.s3.folder}, and statements go to standard error.")
        print(f"# `kill -USR1 {os.getpid()}` moves DynamoDB's clock on by an hour.", flush=True)
        while True:
            signal.pause()


if __name__ == "__main__":
    main()
