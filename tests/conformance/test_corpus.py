"""tfdata/ holds real tf.data graphs with TensorFlow's output. Each either gives exactly that, or
is refused before streaming as unsupported.txt says."""

import gzip
import json
import pathlib

import pytest

from tests.support.daemon import Daemon, run_cli

CORPUS = pathlib.Path(__file__).with_name("tfdata")
CASES = sorted(case.name for case in (CORPUS / "cases").iterdir())
UNSUPPORTED = {
    name: ops
    for name, *ops in map(str.split, CORPUS.with_name("unsupported.txt").read_text().splitlines())
}


@pytest.fixture(scope="module", params=[1, 4])
def server(request):
    with Daemon(f"--data-root={CORPUS}/data", f"--threads={request.param}") as daemon:
        yield daemon.address


def run(command, name, server, *flags):
    case = CORPUS / "cases" / name
    graph = ["--tf-graph", case / "graph.pb", "--tf-element-spec", case / "element_spec.pb"]
    return run_cli(command, *graph, "--server", server, *flags)


@pytest.mark.parametrize("name", [name for name in CASES if name not in UNSUPPORTED])
def test_case(server, name):
    case = json.loads((CORPUS / "cases" / name / "case.json").read_text())
    lines = gzip.decompress(
        (CORPUS / "cases" / name / "expected.jsonl.gz").read_bytes()
    ).splitlines()
    result = run("read", name, server, "--format=jsonl", f"--epochs={case['epochs']}")
    if case["error"]:
        assert result.stderr.splitlines()[-1].startswith(case["error"] + ":")
    assert (result.returncode != 0) == bool(case["error"]), result.stderr
    ours, theirs = (
        [json.loads(line) for line in side] for side in (result.stdout.splitlines(), lines)
    )
    if case["compare"] == "multiset":
        ours, theirs = (
            sorted(side, key=lambda element: json.dumps(element, sort_keys=True))
            for side in (ours, theirs)
        )
    assert ours == theirs

    described = run("describe", name, server, "--format=json")
    if described.returncode != 0:
        assert described.stderr.startswith(f"{case['error']}:")
    else:
        description = json.loads(described.stdout)
        assert (description["structure"], description["cardinality"]) == (
            case["structure"],
            case["cardinality"],
        )


def test_the_rest_is_refused_with_every_op_named(server):
    for name, ops in UNSUPPORTED.items():
        result = run("read", name, server)
        assert result.stdout == ""
        assert result.stderr.startswith("UNIMPLEMENTED:"), name
        assert ops
        assert all(op in result.stderr for op in ops), result.stderr
