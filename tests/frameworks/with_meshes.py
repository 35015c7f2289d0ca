"""PyTorch datasets in a real process group, with device meshes and distributed checkpoints.

scripts/check-frameworks runs it.
"""

import pytest
import torch
import torch.distributed.checkpoint as dcp
from torch.distributed.device_mesh import init_device_mesh

import feedline as fl
from feedline.torch import DataLoader
from tests.frameworks.ranks import processes
from tests.frameworks.with_datasets import Drawing, flat, values
from tests.frameworks.with_iterables import OfRank
from tests.support.values import raises

pytestmark = pytest.mark.timeout(300)


@pytest.fixture(scope="module")
def on_each(daemon):
    with processes(4, daemon.address) as run:
        yield run


def make(kind, client, **options):
    if kind == "pipeline":
        return DataLoader(fl.range(48).shuffle(48).batch(8), client=client, **options)
    return DataLoader(Drawing(48), 2, shuffle=True, **options)


def checkpointed(rank, kind, folder):
    rank.join()
    torch.manual_seed(3 + rank.number)
    loader = make(kind, rank.client)
    own = DataLoader(OfRank(rank.number % 2), 2)
    batches, own_batches = iter(loader), iter(own)
    first, _ = values(batches, 2), values(own_batches, 1 + rank.number)
    dcp.save({"loader": loader, f"own{rank.number}": own}, checkpoint_id=folder)
    rest, own_rest = values(batches), values(own_batches)

    torch.manual_seed(9)
    loader, own = make(kind, rank.client), DataLoader(OfRank(rank.number % 2), 2)
    dcp.load({"loader": loader, f"own{rank.number}": own}, checkpoint_id=folder)
    assert values(loader) == rest
    assert values(own) == own_rest
    return first + rest


@pytest.mark.parametrize("kind", ["pipeline", "indexed"])
def test_a_distributed_checkpoint_holds_the_state(on_each, client, tmp_path, kind):
    whole = flat(values(make(kind, client, seed=3)))
    assert flat(flat(zip(*on_each(checkpointed, kind, tmp_path), strict=True))) == whole
    alone = make(kind, client)
    dcp.load({"loader": alone}, checkpoint_id=tmp_path, no_dist=True)
    assert flat(values(alone)) == whole[16:]


def on_mesh(rank, kind, names):
    rank.join()
    torch.manual_seed(3 + rank.number)
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=names)
    if "expert" in names:
        with raises("INVALID_ARGUMENT", "expert"):
            make(kind, rank.client, device_mesh=mesh)
        mesh = mesh["expert"]
    loader = make(kind, rank.client, device_mesh=mesh)
    return (loader.rank, loader.world_size), values(loader)


@pytest.mark.parametrize("kind", ["pipeline", "indexed"])
@pytest.mark.parametrize(
    ("names", "ranks"),
    [
        (("dp", "tp"), [0, 0, 1, 1]),
        (("pp", "dp_shard"), [0, 1, 0, 1]),
        (("dp_replicate", "dp_shard"), [0, 1, 2, 3]),
        (("expert", "tp"), [0, 0, 1, 1]),
    ],
)
def test_a_mesh_gives_the_data_parallel_rank(on_each, client, kind, names, ranks):
    for rank, (part, batches) in zip(ranks, on_each(on_mesh, kind, names), strict=True):
        assert part == (rank, max(ranks) + 1)
        assert batches == values(make(kind, client, seed=3, rank=rank, world_size=part[1]))


def with_own_split(rank):
    rank.join()
    torch.manual_seed(rank.number)
    train, _ = torch.utils.data.random_split(range(50), [40, 10])
    try:
        values(DataLoader(train, 2))
    except fl.Error as error:
        return error.code == "FAILED_PRECONDITION" and "different data" in error.message
    return False


def test_ranks_that_split_the_data_differently_are_refused(on_each):
    """The first rank may be through before another has compared."""
    assert on_each(with_own_split).count(False) <= 1
