"""Every numeric field of a spec, at each extreme, beside a stream that must not notice."""

import itertools
import pathlib
import re
import sys
import tempfile

import grpc
import pytest
from google.protobuf.descriptor import FieldDescriptor

import feedline as fl
from feedline.v1 import pipeline_pb2, service_pb2
from tests.core.plan.every_message import specs
from tests.harness import data_cases
from tests.support.daemon import Daemon

NUMERIC = {
    FieldDescriptor.CPPTYPE_INT32,
    FieldDescriptor.CPPTYPE_INT64,
    FieldDescriptor.CPPTYPE_UINT32,
    FieldDescriptor.CPPTYPE_UINT64,
    FieldDescriptor.CPPTYPE_FLOAT,
    FieldDescriptor.CPPTYPE_DOUBLE,
}
EXTREMES = [0, -2, 2**31 - 1, 2**63 - 1, -(2**63), float("nan"), float("inf")]
# An error calls these by what they hold, or by the field that holds them.
CALLED = {
    "Shape.dims": "shape",
    "Argument.numbers": "argument",
    "Function.captures": "argument",
    "PaddedBatch.unknown_size": "shape",
    "Fill.image": "fill",
    "PadImage.sides": "padding",
    "RandomAffine.shear_x": "shear",
    "RandomAffine.shear_y": "shear",
    "RandomResize.shorter_side_range": "shorter side",
    "AdjustImage.amount": "channel",
    "GaussianBlur.height": "kernel's size",
    "GaussianBlur.width": "kernel's size",
    "RandomErasing.values": "value",
    **{f"ColorJitter.{x}_range": x for x in ("brightness", "contrast", "saturation", "hue")},
}


def short_name(field):
    return field.full_name.split(".", 2)[2]


def numeric_fields(descriptor, seen):
    seen.add(descriptor)
    for field in descriptor.fields:
        if field.cpp_type in NUMERIC:
            yield field
        elif field.message_type and field.message_type not in seen:
            yield from numeric_fields(field.message_type, seen)


def messages_in(message):
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for inner in value if field.is_repeated else [value]:
                yield from messages_in(inner)


def changed(spec, field, value):
    """None if the field's type can't hold the value."""
    copy = pipeline_pb2.Pipeline.FromString(spec.SerializeToString())
    message = next(m for m in messages_in(copy) if m.DESCRIPTOR is field.containing_type)
    try:
        if field.is_repeated:
            getattr(message, field.name)[:1] = [value]
        else:
            setattr(message, field.name, value)
    except (TypeError, ValueError):
        return None
    return copy


def run(channel, spec):
    """The status and its text. Some specs rightly never end, or skip for years."""
    request = service_pb2.StreamRequest(pipeline=spec).SerializeToString()
    call = channel.unary_stream("/feedline.v1.Feedline/Stream")(request, timeout=1)
    try:
        list(itertools.islice(call, 3))
    except grpc.RpcError:
        if call.code() != grpc.StatusCode.DEADLINE_EXCEEDED:
            return call.code().name, call.details()
    call.cancel()
    return "OK", ""


@pytest.fixture(scope="module")
def setting(tmp_path_factory):
    root = tmp_path_factory.mktemp("extremes")
    smallest = {}
    own = sorted(specs(root), key=lambda spec: spec.ByteSize())
    # These cover an operator that has no spec of its own here.
    cases = [
        case(pathlib.Path(tempfile.mkdtemp(dir=root)))[0] for case in data_cases.CASES.values()
    ]
    for spec in own + [dataset.to_proto() for dataset in cases]:
        for message in messages_in(spec):
            smallest.setdefault(message.DESCRIPTOR, spec)
    with (
        Daemon(
            f"--data-root={root}", "--memory-limit=128MB", f"--python={sys.executable}"
        ) as daemon,
        fl.connect(daemon.address, retry_timeout=0) as client,
        grpc.insecure_channel(daemon.address) as channel,
    ):
        yield smallest, channel, enumerate(client.stream(fl.range(10**9).batch(10_000)))


@pytest.mark.parametrize(
    "field",
    list(numeric_fields(pipeline_pb2.Pipeline.DESCRIPTOR, set())),
    ids=short_name,
)
def test_a_result_or_an_error_that_names_the_field(setting, field):
    smallest, channel, bystander = setting
    spec = smallest[field.containing_type]
    assert run(channel, spec) == ("OK", "")
    unnamed = []
    for value in EXTREMES:
        if extreme := changed(spec, field, value):
            code, text = run(channel, extreme)
            assert code not in ("UNAVAILABLE", "INTERNAL", "UNKNOWN"), (value, text)
            names = [field.name, CALLED.get(short_name(field), field.name)]
            said = text.split("): ", 1)[-1]
            if code != "OK" and not any(
                re.search(rf"(?<![a-z]){name}s?(?![a-z])", said) for name in names
            ):
                unnamed.append((value, text))
        for step, batch in itertools.islice(bystander, 20):
            assert batch[0] == step * 10_000
    assert not unnamed
