"""A plain model of the operators: one element at a time, no blocks, no threads, no read-ahead.

It has the client's API, so one expression builds both. Elements are NumPy values.
"""

import builtins
import dataclasses
import gzip
import itertools
import pathlib
import zlib

import numpy as np

WHOLE_INPUT = -2
_END = object()


def philox(seed, seed2):
    mask = 0xFFFFFFFF
    for block in itertools.count():
        counter = [block & mask, block >> 32, seed2 & mask, seed2 >> 32 & mask]
        key = [seed & mask, seed >> 32 & mask]
        for _ in builtins.range(10):
            p, q = 0xD2511F53 * counter[0], 0xCD9E8D57 * counter[2]
            counter = [
                q >> 32 ^ counter[1] ^ key[0],
                q & mask,
                p >> 32 ^ counter[3] ^ key[1],
                p & mask,
            ]
            key = [key[0] + 0x9E3779B9 & mask, key[1] + 0xBB67AE85 & mask]
        yield from counter


@dataclasses.dataclass(frozen=True)
class Dataset:
    op: str
    arguments: tuple = ()
    inputs: tuple = ()

    def _then(self, op, *arguments):
        return Dataset(op, arguments, (self,))

    def shuffle(self, size, seed, reshuffle_each_iteration=True, seed_generator=None):
        return self._then(
            "shuffle", size, (87654321, seed), reshuffle_each_iteration, seed_generator, 1
        )

    def batch(self, size, drop_remainder=False, **tuning):
        return self._then("batch", size, drop_remainder)

    def ragged_batch(self, size):
        return self.batch(size)

    def map(self, function, **tuning):
        return self._then("map", function)

    def repeat(self, count=-1):
        return self._then("repeat", count)

    def take(self, count):
        return self._then("take", count)

    def skip(self, count):
        return self._then("skip", count)

    def shard(self, shards, index):
        return self._then("shard", shards, index)

    def concatenate(self, other):
        return Dataset("concatenate", (), (self, other))

    def prefetch(self, size):
        return self._then("identity")

    def with_options(self, options):
        return self._then("identity")


def from_tensor_slices(values):
    if isinstance(values, tuple):
        return zip(*map(from_tensor_slices, values))
    return Dataset("source", (list(values.to_list() if hasattr(values, "to_list") else values),))


def from_tensors(value):
    return from_tensor_slices([value])


def range(*bounds):
    return from_tensor_slices(np.arange(*bounds))


def _content(path, compression):
    return {None: bytes, "GZIP": gzip.decompress, "ZLIB": zlib.decompress}[compression](
        path.read_bytes()
    )


def _paths(pattern):
    return sorted(pathlib.Path(pattern).parent.glob(pathlib.Path(pattern).name))


def tfrecord(pattern, compression=None):
    records = []
    for path in _paths(pattern):
        rest = _content(path, compression)
        while rest:
            size = int.from_bytes(rest[:8], "little")
            records.append(rest[12 : 12 + size])
            rest = rest[16 + size :]
    return from_tensor_slices(records)


def fixed_length_records(pattern, size, header=0, footer=0, compression_type=None):
    contents = [_content(path, compression_type) for path in _paths(pattern)]
    return from_tensor_slices(
        [
            body[i : i + size]
            for body in contents
            for i in builtins.range(header, len(body) - footer, size)
        ]
    )


def array(pattern):
    return from_tensor_slices(np.concatenate([np.load(path) for path in _paths(pattern)]))


def zip(*datasets):
    return Dataset("zip", (), datasets)


def choose_fastest(datasets, num_experiments=10, **options):
    """The inputs must agree."""
    return datasets[0]._then("identity")


def epochs(dataset, count):
    """The elements of each epoch."""
    open_pass = _instantiate(_rewrite(dataset), {})
    return [list(open_pass()) for _ in builtins.range(count)]


def _rewrite(node):
    """TensorFlow's noop_elimination and shuffle_and_repeat_fusion."""
    node = dataclasses.replace(node, inputs=tuple(map(_rewrite, node.inputs)))
    if (node.op, node.arguments) in [
        ("take", (-1,)),
        ("skip", (0,)),
        ("repeat", (1,)),
        ("shard", (1, 0)),
    ]:
        return node.inputs[0]
    if node.op == "repeat" and node.inputs[0].op == "shuffle":
        shuffle = node.inputs[0]
        return Dataset("fused", shuffle.arguments[:-1] + node.arguments, shuffle.inputs)
    return node


def _instantiate(node, named):
    """Returns a function that opens one pass. Opening is eager, since it draws seeds."""
    inputs = [_instantiate(input, named) for input in node.inputs]
    if node.op in ("shuffle", "fused"):
        size, seeds, reshuffle, name, passes = node.arguments
        words = philox(*seeds)
        draws = builtins.zip(words, words, strict=True) if reshuffle else itertools.repeat(seeds)
        draws = named.setdefault(name, draws) if name else draws
        return lambda: _shuffle(inputs[0], size, passes, next(draws), draws)
    return lambda: _OPENERS[node.op](*inputs, *node.arguments)


def _shuffle(open_input, size, passes, seeds, draws):
    random = philox(*seeds)
    lists, source, opened, most = [], None, 0, 0

    def wants_more():
        held = sum(map(len, lists))
        if source is None and opened and (most == 0 if passes < 0 else opened >= passes):
            return False
        if len(lists) > 3 and held:
            return False
        if size == WHOLE_INPUT:
            return not lists or (len(lists) == 1 and source is not None) or held < most
        return held < size

    while True:
        while wants_more():
            if source is None:
                source, opened = open_input(), opened + 1
                lists.append([])
            if (element := next(source, _END)) is _END:
                source = None
            else:
                lists[-1].append(element)
                most = max(most, sum(map(len, lists)))
        if not any(lists):
            return
        while not lists[0]:
            del lists[0]
            random = philox(*next(draws))
        buffer = lists[0]
        pick = next(random) % len(buffer)
        element, buffer[pick] = buffer[pick], buffer[0]
        del buffer[0]
        yield element


def _repeat(open_input, count):
    def passes(source):
        for _ in itertools.count() if count < 0 else builtins.range(count):
            empty = True
            for element in source:
                empty = False
                yield element
            if empty and count < 0:
                return
            source = open_input()

    return passes(open_input()) if count else iter(())


def _when_reached(open_input):
    yield from open_input()


def _zip(*inputs):
    def rows(sources):
        while True:
            row = tuple(next(source, _END) for source in sources)
            if any(item is _END for item in row):
                return
            yield row

    return rows([open_input() for open_input in inputs])


def _stack(rows):
    if isinstance(rows[0], tuple):
        return tuple(_stack(column) for column in builtins.zip(*rows, strict=True))
    if isinstance(rows[0], bytes | list):
        return list(rows)
    return np.stack(rows)


def _batch(open_input, size, drop_remainder):
    def batches(source):
        while len(rows := list(itertools.islice(source, size))) == size:
            yield _stack(rows)
        if rows and not drop_remainder:
            yield _stack(rows)

    return batches(open_input())


_OPENERS = {
    "source": iter,
    "identity": lambda input: input(),
    "take": lambda input, count: (
        itertools.islice(input(), count if count > 0 else None) if count else iter(())
    ),
    "skip": lambda input, count: itertools.islice(input(), count, None) if count >= 0 else iter(()),
    "shard": lambda input, shards, index: itertools.islice(input(), index, None, shards),
    "map": lambda input, function: (
        function(*x) if isinstance(x, tuple) else function(x) for x in input()
    ),
    "concatenate": lambda first, second: itertools.chain(first(), _when_reached(second)),
    "repeat": _repeat,
    "zip": _zip,
    "batch": _batch,
}
