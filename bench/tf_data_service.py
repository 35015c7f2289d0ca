"""A tf.data service dispatcher and worker, until standard input closes."""

import os
import sys

import tensorflow as tf

if __name__ == "__main__":
    service = tf.data.experimental.service
    dispatcher = service.DispatchServer()
    worker = service.WorkerServer(service.WorkerConfig(dispatcher.target.removeprefix("grpc://")))
    print(dispatcher.target, flush=True)
    sys.stdin.read()
    # Its orderly shutdown waits for clients that have gone.
    os._exit(0)
