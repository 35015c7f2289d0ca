"""What the listener won't do. None of it may have a code that TensorFlow's client tries again."""

import os
import time

import grpc
import pytest

import feedline as fl
from tests.conformance.cases import CORPUS
from tests.support.daemon import eventually, run_cli
from tests.support.tf_service import TF_SERVICE, fails, graph_of, path_of

TEN = fl.range(10)
ENDLESS = fl.range(10**9).repeat()
METHODS = [
    "GetOrRegisterDataset",
    "GetDataServiceMetadata",
    "DisableCompressionAtRuntime",
    "GetOrCreateJob",
    "GetOrCreateIteration",
    "ClientHeartbeat",
    "ReleaseIterationClient",
    "GetElement",
]


def test_it_is_off_by_default(daemon):
    assert "tf.data service" not in daemon.log()


def test_beyond_loopback_needs_insecure():
    result = run_cli("serve", "--listen=127.0.0.1:0", "--tf-service-listen=0.0.0.0:0")
    assert result.returncode == 1
    assert 'tf-service-listen is "0.0.0.0:0"' in result.stderr
    assert "neither TLS nor tokens" in result.stderr


def test_the_version_is_a_setting(serve):
    assert serve("--tf-service-version=11").service.call("GetVersion").version == 11


def test_an_unsupported_op_is_refused_at_registration(serve, state):
    graph, spec = graph_of("batch_remainder")
    with fails("UNIMPLEMENTED", "OtherDataset"):
        serve().service.register(graph.replace(b"RangeDataset", b"OtherDataset"), spec)
    assert not list(state.iterdir())


def test_a_known_id_keeps_its_first_graph_and_its_elements(serve):
    service = serve(ten=TEN).service
    for case in ("shuffle_buffer_one", "shuffle_reshuffle_true"):
        assert service.register(*graph_of(case), dataset_id=b"mine") == b"mine"
    elements = service.iterate(b"mine").rest()
    assert elements == sorted(elements)
    for taken in (b"mine", b"ten"):
        with fails("INVALID_ARGUMENT", "is registered with the elements int64 [], not int64 [?]"):
            service.register(*graph_of("batch_remainder"), dataset_id=taken)
    assert len({service.register(*graph_of("batch_remainder")) for _ in range(2)}) == 2


def test_an_unknown_id_names_the_nearest_spec(serve):
    with fails("NOT_FOUND", '"imagenet"'):
        serve(imagenet=TEN).service.iterate(b"imagnet")


def test_empty_and_broken_requests(serve):
    service = serve(ten=TEN).service
    for method in METHODS:
        with pytest.raises(grpc.RpcError) as error:
            service.call(method)
        assert error.value.code().name in ("NOT_FOUND", "INVALID_ARGUMENT")
        with fails("INVALID_ARGUMENT", "the request is not a"):
            service.channel.unary_unary(path_of(method))(b"\xff\xff")
    with fails("INVALID_ARGUMENT", "GraphDef"):
        service.register(b"\xff\xff")
    with fails("UNIMPLEMENTED", "WorkerHeartbeat is not served here"):
        service.channel.unary_unary(path_of("WorkerHeartbeat"))(b"")
    assert service.iterate(b"ten").rest() == list(range(10))


def test_jobs_and_reads_that_make_no_sense(serve):
    service = serve(endless=ENDLESS).service
    for job, text in [
        ({"num_consumers": 0}, "num_consumers is 0"),
        ({"num_consumers": 2**63 - 1}, "use 1 to 65536"),
        ({"num_consumers": 2, "use_cross_trainer_cache": True}, "can't have num_consumers"),
        ({"target_workers": "LOCAL"}, "target_workers is LOCAL"),
        ({"mode": {"sharding_policy": 77}}, "policy 77"),
        ({"repetition": -2}, "repetition is -2"),
    ]:
        with fails("INVALID_ARGUMENT", text):
            service.iterate(b"endless", **job)
    for job, read, text in [
        ({"num_consumers": 2}, {}, "needs a consumer_index"),
        ({"num_consumers": 2}, {"consumer_index": 2, "round_index": 0}, "use 0 to 1"),
        ({"num_consumers": 2}, {"consumer_index": 0, "round_index": -1}, "and a round"),
        ({"use_cross_trainer_cache": True}, {}, "needs a trainer_id"),
    ]:
        with fails("INVALID_ARGUMENT", text):
            service.iterate(b"endless", **job).next(**read)


def test_its_roots_can_be_narrower(serve, data):
    for name in ("open", "closed"):
        (data / name).mkdir()
        (data / name / "n").write_text("7\n")
    lines = {
        name: fl.text_lines(str(data / name / "n")).map(lambda x: fl.strings.to_number(x, "int64"))
        for name in ("open", "closed")
    }
    server = serve("--tf-service-data-root=open", **lines)
    assert server.service.iterate(b"open").rest() == [7]
    with fails("PERMISSION_DENIED", "closed"):
        server.service.iterate(b"closed").rest()
    with fl.connect(server.daemon.address) as client:
        assert list(client.stream(lines["closed"])) == [7]
    flags = [TF_SERVICE, f"--data-root={data / 'open'}", f"--tf-service-data-root={data}"]
    assert "tf-service-data-root" in run_cli("serve", "--listen=127.0.0.1:0", *flags).stderr


def test_on_a_daemon_with_tokens_it_reads_only_what_it_is_given(start_daemon, serve, tmp_path):
    (tmp_path / "tokens").write_text('[a]\nsecret = "0123456789abcdef"')
    flags = [f"--tokens={tmp_path}/tokens", f"--data-root={CORPUS}/data"]
    server = serve(*flags)
    with fails("PERMISSION_DENIED", "root"):
        dataset = server.service.register(*graph_of("source_text_line"))
        server.service.iterate(dataset).start().result()
    server.stop()
    server.start(f"--tf-service-data-root={CORPUS}/data")
    dataset = server.service.register(*graph_of("source_text_line"))
    assert server.service.iterate(dataset).start().result().element.components


def test_its_own_limits(serve):
    large = fl.range(3).map(lambda n: fl.fill([10**6], n))
    flags = ["--tf-service-max-streams=1", "--tf-service-memory-limit=4MB"]
    server = serve(*flags, endless=ENDLESS, large=large)
    first, second = (server.service.iterate(b"endless") for _ in range(2))
    assert first.next() == 0
    with fails("RESOURCE_EXHAUSTED", "has reached its tf-service-max-streams of 1"):
        second.next()
    first.release()
    with fails("RESOURCE_EXHAUSTED", "the daemon's tf-service-memory-limit of"):
        server.service.iterate(b"large").next()
    assert second.next() == 0
    with fl.connect(server.daemon.address) as client:
        assert len(list(client.stream(large))) == 3


def test_a_full_state_refuses_while_all_is_in_use(serve):
    service, graph = serve("--tf-service-state-limit=48KiB").service, graph_of("shuffle_buffer_one")
    iterator = service.iterate(service.register(*graph))
    dataset = service.register(*graph)
    for ask in (lambda: service.register(*graph), lambda: service.iterate(dataset)):
        with fails("RESOURCE_EXHAUSTED", "tf-service-state-limit"):
            ask()
    assert iterator.rest()


def test_a_full_state_forgets_idle_jobs_and_datasets_without_a_name(serve, state):
    server, graph = serve("--tf-service-state-limit=96KiB"), graph_of("shuffle_buffer_one")
    service = server.service
    service.register(*graph, dataset_id=b"named")
    unused = service.register(*graph)
    abandoned = [service.iterate(service.register(*graph)) for _ in range(2)]
    server.stop()
    for file in state.iterdir():
        os.utime(file, (time.time() - 7200,) * 2)
    server.start("--tf-service-job-seconds=0.1")
    time.sleep(0.2)
    running = [service.iterate(service.register(*graph)) for _ in range(2)]
    assert service.iterate(b"named").rest() == running[0].rest() == running[1].rest() != []
    for ask in (lambda: service.iterate(unused), *(iterator.next for iterator in abandoned)):
        with fails("NOT_FOUND", ""):
            ask()


@pytest.mark.parametrize(
    ("text", "problem"),
    [("nodes { rang {} }", "line 1"), ("lanes: 2 nodes { range { stop: 3 } }", "has 2 lanes")],
)
def test_a_bad_spec_file_stops_the_start(tmp_path, text, problem):
    (tmp_path / "a.txtpb").write_text(text)
    (tmp_path / "config.toml").write_text('tf-service-spec = ["a.txtpb"]')
    result = run_cli(
        "serve", "--listen=127.0.0.1:0", TF_SERVICE, f"--config={tmp_path}/config.toml"
    )
    assert result.returncode == 1
    assert "a.txtpb" in result.stderr
    assert problem in result.stderr


def test_a_job_that_holds_the_most_memory_gives_it_up(serve):
    limits = "--memory-limit=24MiB", "--stream-memory-limit=24MiB"
    server = serve(*limits, hog=fl.range(10**9).shuffle(610_000))
    server.service.iterate(b"hog").next()
    with fl.connect(server.daemon.address) as client:
        (batch,) = client.stream(fl.range(1).map(lambda n: fl.fill([10 * 2**17], n)))
        assert len(batch) == 10 * 2**17
        eventually(lambda: not client.status().streams)
    assert "this stream held the most" in server.daemon.log()
