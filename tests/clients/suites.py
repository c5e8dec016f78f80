"""Runs the test suites of search clients on RediSearch and on Mercator, and counts what passes on both."""

import argparse
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

MODULES = ["rx_indexer", "rx_index_store", "rx_query", "rx_rule", "rx_graphdb", "rx_ft"]

# For each package, the arguments of pytest. {url} is that of the server.
SUITES = {
    "redis": "tests/test_search.py tests/test_asyncio/test_search.py --redis-url {url} --redis-mod-url {url}",
    "redis_om": "tests_sync",
    "redisvl": "tests -p without_docker",
}


@contextmanager
def server(folder: Path, modules: list[Path]) -> Iterator[int]:
    """Gives the port of a server with these modules and RedisJSON."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port: int = free.getsockname()[1]
    command = [str(folder / "redis/bin/redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    for module in [*modules, folder / "rejson.so"]:
        command += ["--loadmodule", str(module)]
    with tempfile.TemporaryDirectory() as data, subprocess.Popen(command, cwd=data, stdout=subprocess.DEVNULL) as child:
        try:
            while True:
                if child.poll() is not None:
                    sys.exit(f"the server does not start with {modules[-1].name}")
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield port
            if child.poll() is not None:
                sys.exit(f"the server with {modules[-1].name} has ended")
        finally:
            child.kill()


def passed(folder: Path, suite: str, modules: list[Path]) -> set[str]:
    """The tests that pass. The output of pytest is kept in the folder."""
    name = f"{suite}-on-{modules[-1].stem}"
    with server(folder, modules) as port, (folder / f"{name}.log").open("w") as log:
        url = f"redis://127.0.0.1:{port}"
        settings = {"REDIS_OM_URL": url, "REDIS_URL": url, "PORT": str(port), "PYTHONPATH": str(Path(__file__).parent)}
        options = ["--tb=short", "--timeout=60", "--continue-on-collection-errors", f"--junit-xml={folder / name}.xml"]
        command = [sys.executable, "-m", "pytest", *SUITES[suite].format(url=url).split(), *options]
        [source] = folder.glob(f"{suite}-[0-9]*/")
        subprocess.run(command, cwd=source, env=os.environ | settings, stdout=log, stderr=log, check=False)
    cases = ElementTree.parse(folder / f"{name}.xml").iter("testcase")
    good = (case for case in cases if not any(part.tag in ("failure", "error", "skipped") for part in case))
    return {f"{case.get('classname')}::{case.get('name')}" for case in good}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", type=Path, help="where Mercator's modules are")
    parser.add_argument("folder", type=Path, help="where the suites, the server and the peer are")
    parser.add_argument("suites", nargs="*", default=list(SUITES))
    parser.add_argument("--at-least", type=int, default=1, help="the tests of each suite that Mercator must pass")
    given = parser.parse_args()
    folder, is_short = given.folder.resolve(), False
    for suite in given.suites:
        theirs = passed(folder, suite, [folder / "redisearch.so"])
        ours = passed(folder, suite, [given.libraries.resolve() / f"lib{module}.so" for module in MODULES])
        print(f"{suite}: Mercator passes {len(theirs & ours)} of the {len(theirs)} tests that RediSearch passes")
        print("".join(f"  {test}\n" for test in sorted(theirs - ours)), end="", flush=True)
        # A few tests pass on RediSearch only at times, so the floor is for all that Mercator passes.
        is_short |= len(ours) < given.at_least or len(theirs & ours) < 0.95 * len(theirs)
    sys.exit("Too few tests pass." if is_short else 0)


if __name__ == "__main__":
    main()
