"""A plugin for pytest. Where a suite would start a server with Docker, it gets the one on the port in PORT."""

import os
import sys
from types import ModuleType


class Compose:
    def __init__(self, **_: object) -> None:
        self.port = int(os.environ["PORT"])

    def start(self) -> None:
        """The server is running already."""

    def stop(self) -> None:
        """Whoever started it ends it."""

    def get_service_host_and_port(self, *_: object) -> tuple[str, int]:
        return "127.0.0.1", self.port


for name in ("testcontainers", "testcontainers.compose"):
    sys.modules[name] = ModuleType(name)
vars(sys.modules["testcontainers.compose"])["DockerCompose"] = Compose
