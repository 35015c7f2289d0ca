"""The one exception that the daemon's refusals and failures become."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import grpc

# The kinds of errors that no daemon has given one: those of gRPC, of this client and of release
# 0.1. gRPC reports a lost connection with any of the first three codes.
_KIND_BY_CODE = {
    "UNAVAILABLE": "transient",
    "CANCELLED": "transient",
    "UNKNOWN": "transient",
    "RESOURCE_EXHAUSTED": "limit",
    "DEADLINE_EXCEEDED": "limit",
    "DATA_LOSS": "damage",
    "INTERNAL": "bug",
}


class Error(Exception):
    """`code` is the name of a gRPC status, such as "DATA_LOSS". `kind` is "damage", "transient",
    "limit", "bad_spec" or "bug"."""

    def __init__(self, code: str, message: str, kind: str | None = None) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.kind = kind or _KIND_BY_CODE.get(code, "bad_spec")

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


def invalid(message: str) -> Error:
    return Error("INVALID_ARGUMENT", message)


def from_rpc(error: "grpc.RpcError") -> Error:
    message = error.details() or ""
    # gRPC's own refusal. Replies come in frames far below the limit on them.
    if message.startswith("Received message larger than max"):
        message = f"the request is past the daemon's max-spec-bytes: {message}"
    metadata: Any = error.trailing_metadata() or ()
    kind: str | None = dict(metadata).get("feedline-error-kind")
    return Error(error.code().name, message, kind)


def choice(argument: str, given: str, names: list[str]) -> str:
    """The name of the enum value that `given` spells."""
    if str(given).upper() not in names:
        raise invalid(f'{argument} is "{given}"; use one of {", ".join(names).lower()}')
    return given.upper()
