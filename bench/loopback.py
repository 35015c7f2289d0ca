"""The limits of TCP on loopback, in the units of the `wire` workload."""

import contextlib
import itertools
import json
import math
import shutil
import socket
import subprocess
import threading
import time

import numpy as np
from trainers import ContenderError
from training import touch
from workloads import SIDE, batch_size

# It can't choose a free port, but the benchmark has its network to itself.
PORT = "5201"


def measure(seconds: float) -> dict[str, float]:
    if not shutil.which("iperf3"):
        raise ContenderError("not installed")
    listen = ["iperf3", "--server", "--one-off", "--forceflush", "--bind=127.0.0.1", "-p", PORT]
    send = ["iperf3", "--client=127.0.0.1", "-p", PORT, "--json", f"--time={math.ceil(seconds)}"]
    # Larger writes than its default need fewer system calls.
    send.append("--length=1M")
    with subprocess.Popen(listen, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            if not any("listening" in line for line in server.stdout):
                raise ContenderError("its server did not start")
            report = json.loads(subprocess.run(send, stdout=subprocess.PIPE, check=False).stdout)
        finally:
            server.kill()
    if "error" in report:
        raise ContenderError(report["error"])
    rate = report["end"]["sum_received"]["bits_per_second"] / 8 / (SIDE * SIDE * 3)
    busy = report["end"]["cpu_utilization_percent"]
    return {
        "rate": rate,
        "server_cpu": busy["host_total"] / 100 / rate,
        "trainer_cpu": busy["remote_total"] / 100 / rate,
    }


def bare_rate(seconds: float) -> float:
    """With no loader or protocol: one call sends each batch, and one receives it into an array."""
    shape = batch_size("wire"), SIDE * SIDE * 3
    sent = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    # One for the trainer's step, and one for the batch that comes meanwhile.
    arrays = itertools.cycle([np.ones_like(sent), np.ones_like(sent)])

    def send(address: tuple[str, int]) -> None:
        with socket.create_connection(address) as connection, contextlib.suppress(ConnectionError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, 1 << 20)
            while True:
                connection.sendall(sent.data)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        sender = threading.Thread(target=send, args=[listener.getsockname()])
        sender.start()
        with listener.accept()[0] as connection:
            examples, start = 0, time.perf_counter()
            while (elapsed := time.perf_counter() - start) < seconds:
                size = connection.recv_into((batch := next(arrays)).data, 0, socket.MSG_WAITALL)
                touch([batch])
                examples += size // shape[1]
    sender.join()
    return examples / elapsed
