"""A real Mosquitto, on the loopback address alone."""

import getpass
import shutil
import socket
import subprocess
from contextlib import contextmanager
from itertools import takewhile

import pytest
from serving import PATIENCE, eventually, free_port

USER, PASSWORD = "edge", "pa/ss@w0rd#"


class Broker:
    def __init__(self, folder, tls=None):
        """`tls` is a certificate and its key."""
        if not (shutil.which("mosquitto") and shutil.which("mosquitto_sub")):
            pytest.skip(
                "mosquitto and its clients are not on PATH; Debian and conda-forge have them"
            )
        self.port, self._settings, passwords = free_port(), folder / "broker.conf", folder / "users"
        self.url = f"{'mqtts' if tls else 'mqtt'}://{USER}@127.0.0.1:{self.port}"
        subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, USER, PASSWORD], check=True)
        lines = [f"user {getpass.getuser()}", f"listener {self.port} 127.0.0.1"]
        lines += [f"password_file {passwords}", "log_dest none"]
        lines += [f"certfile {tls[0]}", f"keyfile {tls[1]}"] if tls else []
        self._settings.write_text("\n".join(lines))
        self._client = ["-h", "127.0.0.1", "-p", str(self.port), "-u", USER, "-P", PASSWORD]
        self._client += ["--cafile", tls[0]] if tls else []

    @contextmanager
    def running(self):
        """Each time with no retained messages."""
        with subprocess.Popen(["mosquitto", "-c", self._settings]) as process:
            try:
                eventually(self._is_listening)
                yield self
            finally:
                process.kill()

    def retained(self):
        """What a new subscriber gets, by topic."""
        # The broker's own retained message comes last, and so marks the end.
        command = ["mosquitto_sub", *self._client, "-v", "-t", "#", "-t", "$SYS/broker/version"]
        with subprocess.Popen(
            [*command, "-W", str(PATIENCE)], stdout=subprocess.PIPE, text=True
        ) as reader:
            lines = list(takewhile(lambda line: not line.startswith("$SYS"), reader.stdout))
            reader.kill()
        return dict(line.rstrip("\n").split(" ", 1) for line in lines)

    def awaits(self, expected):
        """Until these topics have these payloads, or none for None. Gives all that is retained."""

        def check():
            found = self.retained()
            return all(found.get(topic) == value for topic, value in expected.items()) and [found]

        return eventually(check)[0]

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
