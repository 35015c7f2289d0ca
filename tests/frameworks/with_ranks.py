"""feedline.torch on three real ranks. scripts/check-frameworks runs it."""

import itertools
import os

import pytest
import torch
import torch.distributed as dist

import feedline as fl
from feedline.torch import DataLoader
from tests.frameworks.ranks import processes
from tests.support.values import raises, read

pytestmark = pytest.mark.timeout(300)
SHORT_TIMEOUT = 3


@pytest.fixture(scope="module")
def on_each(daemon):
    with processes(3, daemon.address) as run:
        yield run


def shuffled(rank, /, count=24, **options):
    return DataLoader(fl.range(count), 2, shuffle=True, client=rank.client, **options)


def listed(batches):
    return [batch.tolist() for batch in batches]


def joined(ranks):
    return [x for step in zip(*ranks, strict=True) for batch in step for x in batch]


def order(client, seed, epoch=0, count=24):
    dataset = fl.range(count).shuffle(fl.UNKNOWN_CARDINALITY)
    return read(client, dataset, seed=seed, first_epoch=epoch, epochs=epoch + 1)


def made_before_the_group(rank, peeks):
    torch.manual_seed(5 + rank.number)
    loader = shuffled(rank)
    if peeks:
        next(iter(loader))
    else:
        os.environ["WORLD_SIZE"] = "3"
        assert len(loader) == 4
    rank.join()
    assert (loader.rank, loader.world_size) == (rank.number, 3)
    assert (len(loader), len(loader.sampler)) == (4, 8)
    return listed(loader)


@pytest.mark.parametrize("peeks", [False, True])
def test_a_loader_made_before_the_group_divides(on_each, client, peeks):
    assert joined(on_each(made_before_the_group, peeks)) == order(client, 5, epoch=int(peeks))


def read_across_the_groups_start(rank):
    next(batches := iter(shuffled(rank)))
    rank.join()
    with raises("FAILED_PRECONDITION", "before init_process_group"):
        next(batches)


def test_an_iterator_from_before_the_group_is_refused(on_each):
    on_each(read_across_the_groups_start)


def seeded(rank):
    rank.join()
    orders = []
    for trial, is_late in enumerate([False, True, False]):
        torch.manual_seed(99 if is_late else 10 * trial + rank.number)
        if rank.number == 0:
            shuffled(rank, count=5)
        loader = shuffled(rank)
        if is_late:
            torch.manual_seed(10 * trial + rank.number)
        orders.append(listed(loader))
        assert loader.state_dict()["seed"] == 10 * trial
    return orders


def test_rank_0s_seed_sets_the_order(on_each, client):
    for trial, ranks in enumerate(zip(*on_each(seeded), strict=True)):
        assert joined(ranks) == order(client, 10 * trial)


def in_two_replicas(rank):
    rank.join()
    torch.manual_seed(3 + rank.number)
    return listed(shuffled(rank, rank=rank.number % 2, world_size=2))


def test_ranks_of_the_callers_own_share_the_seed(on_each, client):
    first, second, third = on_each(in_two_replicas)
    assert first == third
    assert joined([first, second]) == order(client, 3)


def validated_on_rank_0(rank, data):
    rank.join(SHORT_TIMEOUT)
    # The two differ only in their paths.
    train, held = (fl.text_lines(data / name) for name in ("train", "held"))
    assert len(list(DataLoader(train, 2, client=rank.client))) == 2
    both = DataLoader(held, 2, client=rank.client)
    assert len(list(both)) == 1
    if rank.number == 0:
        assert len(list(DataLoader(held, 2, client=rank.client, distributed=False))) == 3
        both.set_epoch(0)
        with raises("FAILED_PRECONDITION", "distributed=False", "set_epoch"):
            list(both)
        assert "no other rank has begun" in rank.logged


def test_a_rank_that_reads_alone_must_say_so(on_each, data):
    (data / "train").write_text("a\n" * 12)
    (data / "held").write_text("b\n" * 6)
    on_each(validated_on_rank_0, data)


def with_peeks(rank, peekers, sets_epoch):
    rank.join()
    torch.manual_seed(rank.number)
    loader = shuffled(rank)
    # The others are no nearer to their loaders than this.
    if rank.number in peekers:
        next(iter(loader))
    dist.barrier()
    epochs = []
    try:
        for epoch in range(3):
            if sets_epoch:
                loader.set_epoch(epoch)
            epochs.append(listed(loader))
    except fl.Error as error:
        return len(epochs), error.message
    return epochs


def test_a_peek_on_one_rank_fails_it_after_one_epoch(on_each):
    done, message = on_each(with_peeks, [1], False)[1]
    assert done == 0
    assert "set_epoch" in message
    assert "distributed=False" in message


@pytest.mark.parametrize(("peekers", "sets_epoch"), [([1], True), ([0, 1, 2], False)])
def test_harmless_peeks(on_each, client, peekers, sets_epoch):
    epochs = zip(*on_each(with_peeks, peekers, sets_epoch), strict=True)
    for epoch, ranks in enumerate(epochs, 0 if sets_epoch else 1):
        assert joined(ranks) == order(client, 0, epoch)


def leaving_early(rank):
    rank.join()
    loader = shuffled(rank, seed=1)
    for _ in range(2):
        list(itertools.islice(loader, rank.number + 1))
    return listed(loader)


def test_all_may_leave_an_epoch_early(on_each, client):
    assert joined(on_each(leaving_early)) == order(client, 1, 2)


def with_own_daemon(rank, data, differs):
    rank.join()
    root = data / str(rank.number)
    root.mkdir()
    with fl.local(root, threads=1) as client:
        for version in range(2):
            is_odd = version == 1 and rank.number == 2
            text = "".join(f"{i + version + (is_odd and differs == 'data')}\n" for i in range(12))
            (root / "rows").write_text(text)
            rows = fl.text_lines(root / "rows" if differs is None else "rows")
            seed = int(is_odd and differs == "seed")
            loader = DataLoader(rows, 2, shuffle=True, client=client, seed=seed)
            try:
                batches = list(loader)
            except fl.Error as error:
                return version, error.message
    return batches


def test_ranks_may_have_copies_and_regenerate_them(on_each, data):
    assert sorted(map(int, joined(on_each(with_own_daemon, data, None)))) == list(range(1, 13))


@pytest.mark.parametrize(("differs", "phrase"), [("data", "different data"), ("seed", "one seed")])
def test_ranks_with_a_daemon_each_are_compared(on_each, data, differs, phrase):
    version, message = on_each(with_own_daemon, data, differs)[2]
    assert version == 1
    assert phrase in message


def with_new_loaders(rank, extra):
    """Rank 1 alone peeks. With `extra`, it has also begun one epoch more."""
    rank.join(SHORT_TIMEOUT)
    torch.manual_seed(rank.number)
    if extra:
        loader = DataLoader(range(24), 2, shuffle=True)
        list(itertools.islice(loader, 1))
        list(itertools.islice(loader, rank.number == 1))
    epochs = []
    try:
        for _ in range(3):
            loader = DataLoader(range(24), 2, shuffle=True)
            if rank.number == 1:
                next(iter(loader))
            epochs.append(listed(loader))
    except fl.Error as error:
        return error.message
    return epochs


def test_the_ranks_agree_on_the_orders_of_new_loaders(on_each):
    alone = DataLoader(range(24), None, shuffle=True, seed=0)
    epochs = zip(*on_each(with_new_loaders, False), strict=True)
    assert [joined(ranks) for ranks in epochs] == [list(alone) for _ in range(3)]
    assert "Give the loaders one seed" in str(on_each(with_new_loaders, True))
