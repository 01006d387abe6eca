"""A real `edge-cl run` to talk to."""

import json
import queue
import re
import signal
import subprocess
import threading
from itertools import takewhile

import pytest
from support import EDGE_CL

PATIENCE = 90


class Running:
    def __init__(self, *arguments, stdin=subprocess.PIPE):
        self.process = subprocess.Popen(
            [EDGE_CL, "run", *map(str, arguments)],
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.answers = queue.Queue()
        self.collector = threading.Thread(target=self._collect, daemon=True)
        self.collector.start()
        self.notices = "".join(takewhile("Ready.\n".__ne__, iter(self._notice, None)))
        link = re.search(r"^Open (\S+)/(?:#token=(\S+))?$", self.notices, re.M)
        self.url, self.token = link.groups() if link else (None, None)

    def _notice(self):
        line = self.process.stderr.readline()
        assert line, "edge-cl run ended before it was ready"
        return line

    def _collect(self):
        for line in self.process.stdout:
            self.answers.put(json.loads(line, parse_constant=pytest.fail))

    def next(self):
        return self.answers.get(timeout=PATIENCE)

    def send(self, request):
        print(
            request if isinstance(request, str) else json.dumps(request),
            file=self.process.stdin,
            flush=True,
        )
        return self.next()

    def teach(self, paths):
        for path in paths:
            assert "outcome" in self.send({"path": str(path), "label": path.parent.name})

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(PATIENCE)
