"""A socket from each worker to the driver, since Spark passes nothing on until a task ends.

Both ends prove that they know a key, made for this stage, before anything is unpickled.
"""

import os
import pickle
import secrets
import selectors
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import AuthenticationError
from multiprocessing.connection import Connection, answer_challenge, deliver_challenge
from queue import SimpleQueue


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    key: bytes


def _framed(stream: socket.socket) -> "Connection[object, object]":
    """Messages over a copy of the socket. Shutting the original down wakes a thread that reads the copy."""
    stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return Connection(os.dup(stream.fileno()))


class Client:
    """A worker's end. `on_disconnect` is called, in another thread, if the driver's end closes first."""

    def __init__(self, address: Address, on_disconnect: Callable[[], None]) -> None:
        with socket.create_connection((address.host, address.port)) as stream:
            self._connection = _framed(stream)
        answer_challenge(self._connection, address.key)
        deliver_challenge(self._connection, address.key)
        self._sending = threading.Lock()
        self._finished = False
        threading.Thread(target=self._watch, args=[on_disconnect], daemon=True).start()

    def _watch(self, on_disconnect: Callable[[], None]) -> None:
        self._connection.poll(None)  # The driver sends nothing, so only its closing ends this.
        with self._sending:
            if not self._finished:
                on_disconnect()

    def send(self, message: object, *, last: bool = False) -> None:
        data = pickle.dumps(message)
        with self._sending:
            self._connection.send_bytes(data)
            self._finished = last


class Server:
    """The driver's end, where all workers' messages join one queue."""

    def __init__(self, host: str, workers: int) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._listener = socket.create_server((host, 0), family=family, backlog=workers + 16)
        self.address = Address(host, self._listener.getsockname()[1], secrets.token_bytes(32))
        self._messages: SimpleQueue[bytes] = SimpleQueue()
        self._readers: dict[socket.socket, threading.Thread] = {}
        self._closed, self._closer = socket.socketpair()
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def _accept(self) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(self._listener, selectors.EVENT_READ)
            selector.register(self._closed, selectors.EVENT_READ)
            while all(key.fileobj is self._listener for key, _ in selector.select()):
                with suppress(ConnectionError):
                    stream, _ = self._listener.accept()
                    # The key is checked in the reader: here, one silent stranger would block every worker.
                    self._readers[stream] = threading.Thread(target=self._read, args=[stream], daemon=True)
                    self._readers[stream].start()

    def _read(self, stream: socket.socket) -> None:
        """Until the other end goes away. If that was a worker's death, Spark reports it."""
        with suppress(EOFError, OSError, AuthenticationError), _framed(stream) as connection:
            deliver_challenge(connection, self.address.key)
            answer_challenge(connection, self.address.key)
            while True:
                self._messages.put(connection.recv_bytes())

    def post(self, message: object) -> None:
        """Queues a message of the driver's own."""
        self._messages.put(pickle.dumps(message))

    def receive(self, timeout: float | None) -> object:
        """Raises queue.Empty when the time is up."""
        return pickle.loads(self._messages.get(timeout=timeout))

    def close(self) -> None:
        """Disconnects the workers."""
        self._closer.close()
        self._acceptor.join()
        self._closed.close()
        self._listener.close()
        for stream, reader in self._readers.items():
            with suppress(OSError):  # The other end has closed already.
                stream.shutdown(socket.SHUT_RDWR)
            reader.join()
            stream.close()
