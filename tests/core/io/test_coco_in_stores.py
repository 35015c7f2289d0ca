import json

import pytest

import feedline as fl
from tests.support.coco import box_object, document, image_files
from tests.support.values import read


@pytest.mark.parametrize("store", ["s3", "gs"], indirect=True)
def test_coco_gives_the_rows_that_it_gives_on_disk(store, client):
    def rows(folder):
        source = fl.coco(f"{folder}/images", f"{folder}/coco.json").global_shuffle(1)
        return source.map(lambda row: (row["bytes"], row["boxes"], row["masks"]))

    # The padding makes it large enough to be fetched in pieces, and shared.
    content = document([[box_object(n % 9, 1, padding="x" * 99_999)] for n in range(20)])
    for name, file in (image_files(20) | {"coco.json": json.dumps(content).encode()}).items():
        store.put(name, file)
    expected = read(client, rows(store.directory))
    on_disk = client.stream(rows(store.directory))
    next(on_disk)
    remote = store.connect()
    assert read(remote, rows(store.root)) == expected
    assert read(remote, rows(store.root), cursor=on_disk.cursor) == expected[1:]
