"""The examples in the docs run."""

import re

import pytest

import feedline as fl
from tests.support.daemon import REPOSITORY
from tests.support.files import example, write_tfrecord


def blocks(language):
    pages = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
    found = [
        block
        for page in pages
        for block in re.findall(f"```{language}\n(.*?)```", page.read_text(), re.DOTALL)
    ]
    assert found
    return found


@pytest.mark.parametrize("code", blocks("python"), ids=lambda _: "example")
def test_python(start_daemon, data, code):
    write_tfrecord(data / "train-0.tfrecord", [example(image=[bytes(784)], label=[1])] * 300)
    names = {}
    exec(code.replace("127.0.0.1:7450", start_daemon().address), names)
    assert names["stream"].index is not None


@pytest.mark.parametrize("spec", blocks("txtpb"), ids=lambda _: "example")
def test_specs(client, data, spec):
    (data / "spec.txtpb").write_text(spec)
    assert list(client.stream(fl.load(data / "spec.txtpb")))
