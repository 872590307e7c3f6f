"""A socket from each worker to the driver, since Spark passes nothing on until a task ends.

Both ends prove that they know a key, made for this run, before anything is unpickled.
"""

import os
import secrets
import threading
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, Listener, answer_challenge, deliver_challenge
from queue import SimpleQueue
from typing import Any


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    key: bytes

    def connect(self) -> "Connection[Any, Any]":
        """For a worker. It dies with the connection, so none is ever left waiting for its peers."""
        connection = Client((self.host, self.port), authkey=self.key)

        def exit_when_closed() -> None:
            with suppress(EOFError, OSError):
                connection.recv_bytes()
            os._exit(1)

        threading.Thread(target=exit_when_closed, daemon=True).start()
        return connection


class Inbox:
    def __init__(self, host: str, workers: int) -> None:
        self.messages: SimpleQueue[object] = SimpleQueue()
        # The listener gets no key: it would check it in `accept`, where one silent stranger blocks every worker.
        self._listener = Listener((host, 0), backlog=workers + 16)
        self._connections: list[Connection[Any, Any]] = []
        self.address = Address(host, int(self._listener.address[1]), secrets.token_bytes(32))
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self._receive, args=[self._listener.accept()], daemon=True).start()

    def _receive(self, connection: "Connection[Any, Any]") -> None:
        with suppress(EOFError, OSError, AuthenticationError):
            deliver_challenge(connection, self.address.key)
            answer_challenge(connection, self.address.key)
            self._connections.append(connection)
            while True:
                self.messages.put(connection.recv())

    def dismiss_workers(self) -> None:
        for connection in self._connections:
            with suppress(OSError):
                connection.send_bytes(b"")

    def close(self) -> None:
        self._listener.close()
