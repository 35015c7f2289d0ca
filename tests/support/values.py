import contextlib

import feedline as fl


def plain(element):
    """Lists for tensors, so that == compares values. Nesting stays as it is."""
    if isinstance(element, dict):
        return {key: plain(value) for key, value in element.items()}
    if isinstance(element, tuple):
        return tuple(map(plain, element))
    if isinstance(element, fl.RaggedTensor):
        return element.to_list()
    if isinstance(element, fl.SparseTensor):
        return element.to_dense().tolist()
    return element.tolist() if hasattr(element, "tolist") else element


def read(client, dataset, **options):
    return [plain(element) for element in client.stream(dataset, **options)]


@contextlib.contextmanager
def raises(code, *phrases):
    caught = None
    try:
        yield
    except fl.Error as error:
        caught = error
    assert caught is not None, f"no {code} was raised"
    assert caught.code == code, caught
    for phrase in phrases:
        assert phrase in caught.message


def read_until_error(client, dataset, code, *phrases, **options):
    """Returns the elements that came before the error."""
    elements = []
    with raises(code, *phrases):
        elements.extend(map(plain, client.stream(dataset, **options)))
    return elements


def rows_evaluated(stream):
    """By node name, once the stream has ended."""
    return {node.name: node.rows_evaluated for node in stream.report.nodes}
