"""A real Redis for the tests of stores, journals and the repair's memory."""

import subprocess
import time
from contextlib import suppress

import pytest
import redis

from .processes import free_port

PASSWORD = "hunter2"


class RedisServer:
    """A redis-server on a loopback port. A test can stop it and start it again, and the data in `folder` stays."""

    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        self.url = f"redis://:{PASSWORD}@127.0.0.1:{self.port}/0"

    def start(self):
        """Start the server, and wait until it answers."""
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--requirepass", PASSWORD, "--appendonly", "yes"]
        self.process = subprocess.Popen(["redis-server", *options], cwd=self.folder, stdout=subprocess.DEVNULL)
        for _ in range(500):
            with suppress(redis.RedisError), redis.Redis.from_url(self.url) as client:
                client.ping()
                return
            time.sleep(0.02)
        pytest.fail("redis-server did not start")

    def stop(self):
        self.process.terminate()
        self.process.wait()
