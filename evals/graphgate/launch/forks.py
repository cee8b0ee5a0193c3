"""graphgate's end of the fork server, which spares each CPU launch most of its imports."""

import atexit
import socket
import subprocess
import sys
from collections.abc import Mapping

# Any other variable may be one that a package reads as it is imported.
_READ_LATER = ("SGLANG_", "GRAPHGATE_", "PYTHONPATH")


class Forks:
    """Starts the fork server when it is first wanted, and ends it with graphgate."""

    def __init__(self) -> None:
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._env: Mapping[str, str] = {}
        atexit.register(self.close)

    @staticmethod
    def suits(command: list[str], variables: Mapping[str, str]) -> bool:
        """Say whether a command with these further variables may be forked."""
        is_ours = command[:2] == [sys.executable, "-m"] and command[2].startswith("graphgate_cpu")
        return is_ours and all(name.startswith(_READ_LATER) for name in variables)

    def start(self, env: Mapping[str, str]) -> socket.socket:
        """Start the fork server, unless it runs in this environment, and return our socket to it.

        It imports while the caller goes on.
        """
        if not self._running or env != self._env:
            self.close()
            ours, theirs = socket.socketpair()
            command = [sys.executable, "-P", "-m", "graphgate.launch.forkserver"]
            with theirs:
                process = subprocess.Popen(
                    command,
                    env=env,
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    process_group=0,
                )
            self._running = (process, ours)
            self._env = env
        return self._running[1]

    def close(self) -> None:
        """End the fork server. What it has forked lives on, under its own supervisor."""
        if self._running:
            process, channel = self._running
            self._running = None
            channel.close()
            process.kill()
            process.wait()


FORKS = Forks()
