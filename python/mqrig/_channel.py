"""A running `mqrig broker --control`, and the lines that pass to and from it."""

import contextlib
import json
import queue
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from typing import Any

from mqrig._binary import MqrigError, ended, find_binary
from mqrig._events import EventLog
from mqrig._text import diagnostic

_VERSION = 1
# In seconds. Only a broker that is stuck takes so long.
_PATIENCE = 60


class Channel:
    """Starts a broker, and adds its events to `log`. The broker ends when this is closed, or with this process."""

    def __init__(self, flags: Sequence[str], log: EventLog) -> None:
        __tracebackhide__ = True
        command = [str(find_binary()), "broker", "--control", *flags]
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._stderr)
        assert self._process.stdin and self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout
        # Each line that is not an event, and last `None`. One request is open at a time.
        self._replies: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._requests = 0
        self._ending: MqrigError | None = None
        self._reader = threading.Thread(target=self._read, args=[log], name="mqrig broker", daemon=True)
        self._reader.start()
        self.greeting = self._next_reply()
        if self.greeting.get("mqrig_control") != _VERSION:
            self.close()
            raise MqrigError(f"`{command[0]}` does not speak version {_VERSION} of the control channel")

    def _read(self, log: EventLog) -> None:
        try:
            for line in self._output:
                # A broker that is killed may leave half a line.
                if not line.endswith(b"\n"):
                    break
                fields = json.loads(line)
                if "event" in fields:
                    log.add(fields, len(line))
                else:
                    self._replies.put(fields)
        finally:
            log.end()
            self._replies.put(None)

    @property
    def is_open(self) -> bool:
        return self._ending is None

    def request(self, do: str, **fields: object) -> dict[str, Any]:
        """Returns once the request has been carried out, and every event before that is in the log."""
        __tracebackhide__ = True
        line = json.dumps({"do": do, **fields}).encode() + b"\n"
        with self._lock:
            if self._ending:
                raise self._ending
            self._requests += 1
            # If the broker has ended, its output says so too.
            with contextlib.suppress(OSError):
                self._input.write(line)
                self._input.flush()
            # An earlier request may have been interrupted before it took its reply.
            while (reply := self._next_reply())["reply"] != self._requests:
                pass
        if "error" in reply:
            raise MqrigError(diagnostic(reply["error"]))
        result: dict[str, Any] = reply["result"]
        return result

    def _next_reply(self) -> dict[str, Any]:
        __tracebackhide__ = True
        try:
            reply = self._replies.get(timeout=_PATIENCE)
        except queue.Empty:
            self._process.kill()
            self._stop()
            self._ending = MqrigError(f"the broker did not answer within {_PATIENCE}s")
            raise self._ending from None
        if reply is None:
            self._ending = ended(*self._stop())
            raise self._ending
        return reply

    def close(self) -> None:
        """Waits for the broker to finish its trace and free its port."""
        __tracebackhide__ = True
        with self._lock:
            if self._ending:
                return
            self._ending = MqrigError("the broker is closed")
            code, said = self._stop()
        if code != 0:
            raise ended(code, said)

    def _stop(self) -> tuple[int, bytes]:
        """Returns the broker's exit code, and what it wrote to standard error."""
        with contextlib.suppress(OSError):
            # A forked child may hold the pipe open, so closing it is not enough.
            self._input.write(b'{"do": "stop"}\n')
        with contextlib.suppress(OSError):
            self._input.close()
        try:
            self._process.wait(_PATIENCE)
        except subprocess.TimeoutExpired:
            self._process.kill()
        self._reader.join()
        with self._output, self._stderr:
            self._stderr.seek(0)
            return self._process.wait(), self._stderr.read()
