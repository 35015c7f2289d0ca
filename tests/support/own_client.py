"""A client of shared memory that speaks the protocol itself, to get it wrong."""

import os
import socket

import grpc

from feedline._transport import assembler
from feedline.v1 import service_pb2


class OwnClient:
    def __init__(self, daemon, dataset, wants_response_socket=False):
        self.rendezvous = service_pb2.Rendezvous(
            name=os.urandom(16),
            greeting=os.urandom(16),
            answer=os.urandom(16),
            wants_response_socket=wants_response_socket,
        )
        request = service_pb2.StreamRequest(
            pipeline=dataset.to_proto(), epochs=1, rendezvous=self.rendezvous
        )
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
            listener.bind("\0feedline-" + self.rendezvous.name.hex())
            listener.listen()
            self.channel = grpc.insecure_channel(daemon.address)
            method = self.channel.unary_stream("/feedline.v1.Feedline/Stream")
            self.envelopes = (
                assembler.split_response(response)[0]
                for response in method(request.SerializeToString(), timeout=60)
            )
            self.size = next(self.envelopes).header.shared_memory_bytes
            self.socket = listener.accept()[0]
        greeting, [self.file, *others] = socket.recv_fds(self.socket, 16, 3)[:2]
        assert greeting == self.rendezvous.greeting
        assert len(others) == wants_response_socket
        self.responses = socket.socket(fileno=others[0]) if others else socket.socket()
        self.responses.settimeout(60)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        os.close(self.file)
        self.responses.close()
        self.socket.close()
        self.channel.close()
