"""The function under a real `cargo lambda watch`, through the scripts that the README names."""

import json
import os
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from conftest import ROOT, ScriptedClaude, clean_environment

# The first invoke may have to build the function.
BUILD_SECONDS = 900


@contextmanager
def watching(**variables: str) -> Iterator[dict[str, str]]:
    """Gives the environment in which scripts/invoke finds it."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    toolchain = {name: value for name, value in os.environ.items() if name in ("PATH", "HOME") or is_for_cargo(name)}
    env = clean_environment(**toolchain, **variables, PORT=str(port))
    watch = subprocess.Popen([ROOT / "scripts/watch", "--ignore-changes"], env=env, start_new_session=True)
    try:
        for _ in range(600):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        yield env
    finally:
        # An interrupt lets it stop the function, which runs in a process group of its own.
        os.killpg(watch.pid, signal.SIGINT)
        watch.wait(60)


def is_for_cargo(name: str) -> bool:
    return name.startswith(("CARGO_", "RUSTUP_"))


def test_each_sample_event() -> None:
    events = sorted((ROOT / "events").glob("*.json"))
    assert events
    with watching() as env:
        for event in events:
            output = subprocess.check_output([ROOT / "scripts/invoke", event], env=env, timeout=BUILD_SECONDS)
            reply = json.loads(output)
            body = json.loads(reply["body"]) if "statusCode" in reply else reply
            if event.name == "bad-request.json":
                assert (reply["statusCode"], body["error"]["code"]) == (400, "bad_request")
            else:
                assert body["status"] == "complete", event.name
                assert body["evidence"][0]["result"]["rows"], event.name


def test_curl_sees_events_while_the_model_is_still_writing(claude: ScriptedClaude) -> None:
    hold = threading.Event()
    claude.will_call("aggregate_products", {})
    claude.will_say("Counted.", hold=hold)
    with watching(**claude.environment) as env:
        url = f"http://127.0.0.1:{env['PORT']}/ask/stream"
        command = ["curl", "-sSN", "--max-time", str(BUILD_SECONDS), "-d", '{"question": "How many?"}', url]
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as curl:
            names = (line.split()[1] for line in curl.stdout if line.startswith("event: "))
            assert [next(names) for _ in range(3)] == ["tool_call", "tool_result", "text"]
            # Had the events waited for the end, the stream would have stalled and been asked for again.
            assert len(claude.requests) == 2
            hold.set()
            assert list(names) == ["done"]
