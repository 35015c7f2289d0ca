"""Each target's kind, and the inputs that it starts from. fuzzer.cc says what the kinds read."""

import bz2
import gzip
import io
import itertools
import lzma
import os
import shutil
import struct
import tarfile

import grpc
import numpy as np
import pyarrow as pa
import zstandard
from PIL import Image

import feedline as fl
from feedline.v1 import cursor_pb2, service_pb2
from tests.conformance.test_import import CORPUS, files
from tests.core.plan import every_message
from tests.harness.random_pipelines import build, random_pipeline
from tests.harness.test_every_operator import CASES
from tests.support import audio, coco, images, tables, videos
from tests.support.archives import Link, numbered_shard, tar_bytes, zip_bytes
from tests.support.daemon import Daemon
from tests.support.files import example, framed, sequence_example
from tests.support.shards import SHARDS
from tests.support.tokenizers import HUGGING_FACE, hugging_face_json, model_bytes

_CHECKSUM_BYTES = 9


def request(dataset, **options):
    message = service_pb2.StreamRequest(pipeline=dataset.to_proto(), seed=1, **options)
    return message.SerializeToString()


def _operators():
    """Those of the harness that need no file, and some deeper ones."""
    cases = [case(fl, "FILES") for case in CASES.values()]
    deep = [build(random_pipeline(seed, beyond_tensorflow=True, scale=4), fl) for seed in range(40)]
    return [case for case in cases if b"FILES" not in request(case)] + deep


def spec(data):
    own = [service_pb2.StreamRequest(pipeline=s) for s in every_message.specs(data)]
    divided = [request(d, rank=1, world_size=2, epochs=2) for d in _operators()]
    return (
        "spec",
        [],
        [r.SerializeToString() for r in own] + [*map(request, _operators()), *divided],
    )


def graph(data):
    shutil.copytree(CORPUS / "data", data, dirs_exist_ok=True)
    graphs = [fl.from_tf_graph(*files(case.name)) for case in sorted((CORPUS / "cases").iterdir())]
    seeds = [b"\0" + g.to_proto().nodes[0].tf_graph.SerializeToString() for g in graphs]
    return "graph", [request(graphs[0])], [seed for seed in seeds if len(seed) < 1 << 15]


def cursor(data):
    datasets, seeds = _operators(), []
    with Daemon() as daemon, fl.connect(daemon.address) as client:
        for number, dataset in enumerate(datasets):
            stream = client.stream(dataset, seed=1, epochs=2)
            for _ in itertools.islice(stream, 2, 40, 9):
                seeds.append(bytes([number]) + stream.cursor[:-_CHECKSUM_BYTES])
    return "cursor", [request(dataset, epochs=2) for dataset in datasets], seeds


def _changed_streams():
    """Requests that resume streams which have changed once, and that change them again."""
    a, b, c = (fl.range(n, n + 99, name=f"from {n}").shuffle(4).map(fl.arange) for n in (1, 2, 3))
    mixes = [a, fl.mix([a, b], [1, 2]), fl.mix([c, b]), c, fl.mix([c, fl.range(9).map(fl.arange)])]
    datasets = [
        mix.shuffle(9).pack(5 + n, "best_fit").batch(2 + n % 2) for n, mix in enumerate(mixes)
    ]
    requests, saved = [], None
    with Daemon() as daemon, fl.connect(daemon.address) as client:
        for dataset, following in itertools.pairwise(datasets):
            stream = client.stream(dataset, seed=1, cursor=saved, allow_changes=True)
            next(stream)
            saved = stream.cursor
            requests.append((request(dataset, cursor=saved), saved))
            requests.append(
                (request(dataset, cursor=saved, first_step=0, origins_only=True), saved)
            )
            requests.append((request(following, cursor=saved, allow_changes=True), saved))
    return zip(*requests, strict=True)


def changed_cursor(data):
    requests, cursors = _changed_streams()
    return (
        "cursor",
        requests,
        [bytes([n]) + own[:-_CHECKSUM_BYTES] for n, own in enumerate(cursors)],
    )


def outline(data):
    requests, cursors = _changed_streams()
    packed = [cursor_pb2.Cursor.FromString(own).outline for own in cursors]
    return (
        "outline",
        requests,
        [bytes([n]) + zstandard.decompress(own) for n, own in enumerate(packed)],
    )


def frames(data):
    datasets = [
        fl.range(9).batch(4),
        fl.from_tensor_slices(([b"a", b"", b"word"], [1.5, 2, 3])).batch(2),
        fl.from_tensor_slices(fl.RaggedTensor(np.arange(3), ([0, 2, 2, 3],))).batch(2),
        fl.from_tensor_slices(fl.SparseTensor([[0, 1], [2, 0]], [1, 2], [3, 2])).batch(2),
        fl.range(3).map(fl.arange).padded_batch(3, [800]),
        fl.from_tensors(np.arange(2100) % 200),
    ]
    with Daemon() as daemon, grpc.insecure_channel(daemon.address) as channel:
        call = channel.unary_stream("/feedline.v1.Feedline/Stream")
        replies = [list(call(request(d, accepts_compact_parts=True))) for d in datasets]
    return "frames", [], [b"".join(struct.pack("<H", len(f)) + f for f in r) for r in replies]


def examples(data):
    ints = [0, 1, 300, -1, 2**40] * 9
    mixed = example(bytes=[b"a", b"bc"], floats=[1.5], ints=ints)
    # Its halves have one frame.
    pair = b"".join(example(bytes=[b"a"], floats=[n / 2], ints=[n, 300], x=[n]) for n in (1, 2))
    return "example", [], [mixed, example(ints=[7]), pair]


def row_counts(data):
    entries = [[1], [1, 0, 5, 3, -77, 0, 7, 0, 2, 0, 0], [1, 2, 9, 0, 0, 2, 4, 100, 5, 120]]
    return "row_counts", [], [struct.pack(f"<{len(entry)}q", *entry) for entry in entries]


def dictionary_indices(data):
    packed = np.random.default_rng(0).bytes(90)
    pages = [b"\x09\x15" + packed + b"\x20\x07\x01", b"\x00\x09", b"\x20\x03" + bytes(32)]
    return "dictionary_indices", [], [bytes([size]) + page for size in (2, 19) for page in pages]


def snappy(data):
    texts = [np.arange(99).tobytes(), b"ab" * 99, np.random.default_rng(0).bytes(300) * 2]
    return "snappy", [], [pa.compress(text, "snappy", asbytes=True) for text in texts]


def _file(datasets, contents):
    seeds = [bytes([number]) + c for number in range(len(datasets)) for c in contents]
    return "file", [*map(request, datasets)], seeds


def _with_skipping(*datasets):
    return [form.batch(2) for d in datasets for form in (d, d.on_damage("skip", 100))]


def _texts(*texts):
    plain = [text.encode(encoding) for text in texts for encoding in ("utf-8-sig", "utf-16")]
    return [
        *plain,
        gzip.compress(plain[0]),
        zstandard.compress(plain[0]),
        lzma.compress(plain[0]),
        bz2.compress(plain[0]),
        pa.compress(plain[0], "lz4", asbytes=True),
    ]


def tfrecord(data):
    content = b"".join(framed(example(ints=[1, n])) for n in range(3))
    parsed = fl.tfrecord("input").map(
        lambda record: fl.parse_example(record, {"ints": fl.FixedLen([2], "int64")})
    )
    datasets = _with_skipping(parsed, fl.tfrecord("input", "GZIP"))
    return _file([*datasets, parsed.global_shuffle(1)], [content, gzip.compress(content)])


def text(data):
    lines = fl.text_lines("input")
    datasets = [*_with_skipping(lines), lines.global_shuffle(1), lines.map(fl.strings.split)]
    return _file(datasets, _texts("one\r\n\ntwo é\rthree"))


def csv(data):
    datasets = _with_skipping(fl.csv("input"), fl.csv("input", [0, b"", 0.0], header=True))
    tables = ('n,name,x\n1,"a ""b""\nc",2.5\n\n2,,3\n', "Title\na;b\n1;2,5\n")
    (data / "first").write_text("x,n,name\n1.5,1,a\n")
    datasets += [fl.csv(["first", "input"]), fl.csv("input", encoding="shift_jis")]
    return _file(datasets, _texts(*tables, "sep=|\na|b\n1|2\n", 'n\ts\n1\t"a\r\n2\tb"\n03\tc\rd\n'))


def jsonl(data):
    typed = fl.jsonl("input", {"v": [np.int64], "o.s": str})
    content = '{"v": [1, 2], "o": {"s": "\\u00e9", "f": 1e3}}\n{"v": [], "o": {"s": "", "f": 0}}\n'
    odd = '{"v": [1], "o": {"s": 1.50, "f": NaN}, "r": [[1], []], "x": ["\\ud83d", 1e999]}'
    inner = fl.jsonl("input", {"o": None, "o.late": ""})
    return _file(
        [fl.jsonl("input"), typed, typed.on_damage("skip", 100), inner],
        _texts(content, odd, f"[{odd},\n{odd}]"),
    )


def tar(data):
    members = [
        ("d", None),
        ("d/" + "long" * 40 + ".cls", b"1"),
        ("é.cls", b"2"),
        ("f.cls", Link("é.cls")),
        ("g.cls", Link("./f.cls", tarfile.SYMTYPE)),
    ]
    contents = [tar_bytes(members, form) for form in (tarfile.PAX_FORMAT, tarfile.GNU_FORMAT)]
    contents = [c.rstrip(b"\0") + bytes(1536) for c in (*contents, numbered_shard(range(2)))]
    shard = fl.webdataset("input")
    datasets = [*_with_skipping(shard, fl.webdataset("input", ["cls"])), shard.global_shuffle(1)]
    datasets.append(fl.webdataset("input", ["cls", "txt"], optional=["txt"]))
    return _file(datasets, [*contents, gzip.compress(contents[0])])


def array(data):
    contents = [b"\0\0\x08\x02\0\0\0\x02\0\0\0\x02abcd"]
    for values in (
        np.arange(12, dtype="<u2"),
        np.ones((2, 3), ">f4"),
        np.ones((2, 2), bool),
        np.ones((2, 3, 2), "u1").T,
    ):
        np.save(content := io.BytesIO(), values)
        contents.append(content.getvalue())
    contents.append(struct.pack("<3i1012x4H", 20240520, 1, 4, 1, 2, 3, 4))
    datasets = [fl.array("input"), fl.token_file("input", 4), fl.token_file("input", 3, "uint16")]
    datasets.append(fl.fixed_length_records("input", 3, 2, 1))
    whole = fl.files("input").map(lambda file: file["bytes"])
    datasets += [
        whole.map(fl.decode_npy),
        whole.map(lambda x: fl.decode_npy(x, "int8", convert=True)),
    ]
    return _file([dataset.batch(2) for dataset in datasets], contents)


def _table(data, source):
    table = pa.table(
        {
            "n": [1, None, 3],
            "price": pa.array([1, 20, 300], pa.decimal128(30, 20)),
            "kind": pa.array(["a", "b", "a"]).dictionary_encode(),
            "lists": [[[1.5], []], [], [[2.0]]],
            "image": pa.array([{"bytes": b"x", "path": "p"}] * 3, tables.IMAGE),
            "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(
                np.arange(18).reshape(3, 2, 3).transpose(0, 2, 1)
            ),
        }
    )
    contents = []
    for reader, write in tables.FORMS.values():
        if reader is source:
            write(str(data / "input"), table, 2)
            contents.append((data / "input").read_bytes())
    whole = source("input", defaults={"n": 0})
    return _file([*_with_skipping(whole), source("input", ["lists"]).global_shuffle(1)], contents)


def parquet(data):
    return _table(data, fl.parquet)


def parquet_numbers(data):
    rows = range(40)
    table = pa.table(
        {
            "narrow": [None if i % 7 == 0 else i % 9 for i in rows],
            "wide": [i << 40 for i in rows],
            "lists": [None if i == 5 else [i, None, 1][: i % 4] for i in rows],
            "pairs": pa.array([[i, 0.5] for i in rows], pa.list_(pa.float32(), 2)),
        }
    )
    contents = []
    for options in itertools.product(["none", "snappy"], ["1.0", "2.0"], [False, True]):
        named = zip(["compression", "data_page_version", "use_dictionary"], options, strict=True)
        tables.write_parquet(
            data / "input", table, write_batch_size=16, data_page_size=1, **dict(named)
        )
        contents.append((data / "input").read_bytes())
    whole = fl.parquet("input", defaults={"narrow": 0, "lists": 0})
    some = fl.parquet("input", ["wide", "pairs"])
    return _file([whole.ragged_batch(9), some.shuffle(9).batch(9)], contents)


def arrow(data):
    return _table(data, fl.arrow)


def image(data):
    picture = images.to_pillow(images.photo(20, 17))
    exif = Image.Exif()
    exif[0x112] = 6
    contents = [images.saved(picture, form, exif=exif) for form in ("JPEG", "PNG", "WEBP")]
    contents += [images.saved(picture.convert(mode), "BMP") for mode in ("RGB", "P", "1")]
    contents += [
        images.saved(picture.convert(mode), form)
        for mode in ("RGB", "L", "1")
        for form in ("PPM", "TIFF")
    ]
    contents += [
        images.saved(picture.convert(mode), "TIFF", compression="tiff_lzw")
        for mode in ("P", "RGBA", "CMYK", "YCbCr", "I;16", "F")
    ]
    contents += [images.saved(picture, "AVIF"), b"P2 2 1 # a\n1000 7 999"]
    contents += [
        images.saved(picture.convert("CMYK"), "JPEG", progressive=True),
        images.saved(picture.convert("P"), "PNG", transparency=0),
        images.saved(picture, "GIF", save_all=True, append_images=[picture.rotate(9)]),
    ]
    functions = [
        lambda x: fl.decode_image(x, exif_orientation=True),
        lambda x: fl.image.random_resized_crop(fl.decode_image(x), 8),
        lambda x: fl.decode_image(x, 0, "uint16"),
        lambda x: fl.decode_mask(x, "int16", exif_orientation=True),
        lambda x: fl.image_shape(x, exif_orientation=True),
    ]
    content = fl.files("input").map(lambda file: file["bytes"])
    return _file([content.map(function) for function in functions], contents)


def jpeg(data):
    random, seeds = np.random.default_rng(1), []
    kinds = itertools.product([(9, 150), (33, 21)], [0, 1, 2, "grey"], [0, 3], [20, 95])
    for number, (size, coding, restarts, quality) in enumerate(kinds):
        picture = images.to_pillow(images.photo(*size))
        content = images.saved(
            picture.convert("L") if coding == "grey" else picture,
            "JPEG",
            quality=quality,
            subsampling=0 if coding == "grey" else coding,
            restart_marker_blocks=restarts,
            optimize=number % 3 > 0,
        )
        seeds.append(b"\0" + random.bytes(8) + content)
    return "jpeg", [], seeds


def recording(data):
    contents = [
        audio.encoded(audio.voice(0.06, 8000, channels), 8000, form)
        for form in audio.FORMATS
        for channels in (1, 2)
    ]
    contents.append(audio.encoded(audio.voice(0.01), 16000, "wav", format="RF64"))
    contents.append(
        audio.encoded_by_ffmpeg(audio.voice(0.02), 16000, "flac", "flac", piped=True, frame_size=16)
    )
    functions = [
        fl.audio.info,
        lambda x: fl.decode_audio(x, mono=False, max_duration=9),
        lambda x: fl.decode_audio(x, 12000, offset=0.01, duration=0.02),
    ]
    content = fl.files("input").map(lambda file: file["bytes"])
    return _file([content.map(function) for function in functions], contents)


def video(data):
    small = {"count": 14, "size": (34, 70)}
    contents = [
        videos.encode("h264", "mp4", "open-gop=1:keyint=6", rotation=(90, False), **small),
        videos.encode("h264", "matroska", pixels="yuv422p10le", has_sound=True, **small),
        videos.encode("h264", muxing=(("movflags", "frag_keyframe+empty_moov"),), **small),
        videos.with_edits(videos.encode(**small), (1, 3), (9, 3)),
        videos.encode("hevc", "mp4", "keyint=6:min-keyint=6", **small),
        videos.encode("hevc", "matroska", pixels="yuv420p10le", **small),
        videos.encode("vp9", "webm", count=14, size=(15, 17)),
    ]
    functions = [
        lambda x: fl.decode_video(x, 3, stride=4, if_short="loop", max_pixels=1 << 16),
        lambda x: fl.image.resize(fl.decode_video(x, None, max_pixels=1 << 16), (4, 4)),
        fl.video_info,
    ]
    content = fl.files("input").map(lambda file: file["bytes"])
    return _file([content.map(function) for function in functions], contents)


def flac_frame(data):
    contents = [audio.encoded(audio.voice(0.01, channels=2), compression_level=n) for n in (0, 1)]
    return "flac_frame", [], [b"\6" + c[c.index(b"\xff\xf8") + 7 :] for c in contents]


def vorbis_setup(data):
    page = audio.ogg_pages(audio.encoded(audio.voice(0.01), form="vorbis"))[1]
    return "vorbis_setup", [], [page[page.index(b"\5vorbis") :]]


def content_pack(data):
    return "content_pack", [], [struct.pack("<Q2QI3s2QI", 1, 5, 6, 3, b"abc", 7, 8, 0)]


def tokenizer(data):
    tokens = fl.from_tensors("kato ré に?").map(lambda x: fl.text.tokenize(x, "input"))
    rule = {"normalization_rule_name": "identity"}
    return _file([tokens], [model_bytes(kind, 40, **rule) for kind in ("unigram", "bpe")])


def tokenizer_json(data):
    def there_and_back(text):
        return fl.text.detokenize(fl.text.tokenize(text, "input"), "input")

    texts = fl.from_tensors(" Kato ré's 12に?<mask> sun\n\n👩").map(there_and_back)
    files = [hugging_face_json(name, 5).encode() for name in HUGGING_FACE]
    return _file([texts], [file for file in files if len(file) < 1 << 15])


def parse_json(data):
    fields = {"v": [np.int64], "o.s": "", "r": fl.RawJson("null")}
    parsed = fl.files("input").map(lambda file: fl.parse_json(file["bytes"], fields))
    return _file([parsed], [b'{"v": [1, 2], "o": {"s": "\\u00e9"}, "r": [{}, 1e3]}'])


def _as_input(data, name):
    """Returns the file's content, and leaves a link to the fuzzed file in its place."""
    shutil.copytree(SHARDS, data, dirs_exist_ok=True)
    (data / name).unlink()
    (data / name).symlink_to(os.path.relpath(data / "input", (data / name).parent))
    return (SHARDS / name).read_bytes()


def zip_archive(data):
    (data / "a.zip").symlink_to("input")
    members = {"a/1.txt": b"one\ntwo\n" * 9, "a/": b"", "b\\2.txt": b""}
    contents = [
        zip_bytes(members, method, force_zip64=wide) for method in (0, 8) for wide in (False, True)
    ]
    return _file([*_shuffled_too(fl.text_lines("a.zip")), fl.files("a.zip/**")], contents)


def dataset_folder(data):
    for folder, name in (("card", "README.md"), ("saved", "state.json")):
        (data / folder / "k=1").mkdir(parents=True)
        (data / folder / "k=1/train.jsonl").write_text('{"a": 1}')
        (data / folder / name).symlink_to("../input")
    card = (
        b"---\nconfigs:\n- config_name: a\n  data_files: [{split: train, path: ['**']}]\n"
        b"- data_dir: x\n---\n"
    )
    return _file(
        [fl.jsonl("card"), fl.jsonl("saved")],
        [card, b'{"_data_files": [{"filename": "k=1/train.jsonl"}]}'],
    )


def feature_lists(data):
    lists = {
        "a": fl.FixedLenSequence([2], "int64"),
        "b": fl.VarLen("string"),
        "c": fl.Ragged("float32"),
    }
    records = fl.files("input").map(lambda file: file["bytes"])
    parsed = [
        form.map(lambda x: fl.parse_sequence_example(x, None, lists)[1])
        for form in (records, records.batch(1))
    ]
    return _file(
        parsed, [sequence_example({"n": [1]}, a=[[1, 2], [3, 300]], b=[[b"x"]], c=[[0.5], [1.0]])]
    )


def _shuffled_too(source):
    return [source, source.on_damage("skip", 100), source.global_shuffle(1)]


def megatron(data):
    return _file(_shuffled_too(fl.megatron("int32")), [_as_input(data, "int32.idx")])


def mds_index(data):
    return _file(_shuffled_too(fl.mds("plain")), [_as_input(data, "plain/index.json")])


def mds_shard(data):
    return _file(_shuffled_too(fl.mds("plain")), [_as_input(data, "plain/shard.00000.mds")])


def coco_annotations(data):
    runs = {"size": [coco.HEIGHT, coco.WIDTH], "counts": [5, 40, coco.HEIGHT * coco.WIDTH - 45]}
    objects = [
        [coco.box_object(1, 1, keypoints=[1, 2, 2]), coco.box_object(2, 2, segmentation=runs)],
        [coco.box_object(3, 1, bbox=None, segmentation=coco.compressed(runs)), {"caption": "é"}],
    ]
    coco.write_coco(data, objects)
    whole = fl.coco("images", "input")
    semantic = fl.coco(
        "images", "input", skip_empty=True, classes=["class 2"], semantic_mask=True, overlap=-1
    )
    return _file([*_shuffled_too(whole), semantic], _texts((data / "coco.json").read_text())[:3])


TARGETS = {
    target.__name__: target
    for target in (
        *(spec, graph, cursor, changed_cursor, outline, frames, examples, row_counts, snappy),
        dictionary_indices,
        *(tfrecord, text, csv, jsonl, tar, array, parquet, parquet_numbers, arrow),
        *(recording, flac_frame, vorbis_setup),
        *(image, jpeg, video, content_pack, tokenizer, tokenizer_json, parse_json),
        *(megatron, mds_index, mds_shard, zip_archive, dataset_folder, feature_lists),
        coco_annotations,
    )
}
