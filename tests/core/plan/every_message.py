"""Small specs that between them hold every message with a numeric field."""

import numpy as np

import feedline as fl
from tests.support.archives import numbered_shard
from tests.support.audio import encoded, voice
from tests.support.coco import box_object, write_coco
from tests.support.files import example, write_tfrecord
from tests.support.images import photo, saved, to_pillow
from tests.support.tokenizers import write_hugging_face
from tests.support.videos import encode

NUMBERS = fl.range(1, 99, 2)


def chats(root):
    write_hugging_face(root / "tokenizer.json", "gpt2")
    (root / "chat_template.jinja").write_text("{{ messages }}")
    return fl.from_tensors('[{"role": "user"}]').map(lambda text: fl.text.chat(text, "."))


def sources(root):
    write_tfrecord(root / "records", [example(v=[1, 2])] * 8)
    (root / "raw").write_bytes(bytes(34))
    (root / "table.csv").write_text("1,2\n3,4\n")
    (root / "rows.jsonl").write_text('{"v": [1, 2]}\n')
    (root / "shard.tar").write_bytes(numbered_shard(range(4)))
    write_coco(root, [[box_object(1, 1)], [box_object(2, 2)]])
    features = {"v": fl.FixedLen([2], "int64")}
    return [
        NUMBERS,
        fl.random(1),
        fl.from_tensor_slices(np.arange(4)),
        fl.from_tensor_slices(fl.SparseTensor([[1, 1]], [1], [8, 2])),
        fl.tfrecord("records").map(lambda record: fl.parse_example(record, features)),
        fl.fixed_length_records("raw", 4, 1, 1).map(lambda r: fl.decode_raw(r, "uint8", True, 4)),
        fl.csv("table.csv", [0, 0]),
        fl.jsonl("rows.jsonl", {"v": [np.int64]}),
        fl.token_file("raw", 4, "uint8"),
        fl.webdataset("shard.tar"),
        fl.coco("images", "coco.json", first_label=1, semantic_mask=True, overlap=255),
        fl.tfrecord("records").shuffle_files(1),
    ]


def operators():
    rows = NUMBERS.map(lambda x: fl.arange(x % 5 + 1))
    branch = [lambda part: part]
    return [
        NUMBERS.shuffle(5, 1),
        NUMBERS.global_shuffle(1),
        NUMBERS.repeat(2),
        NUMBERS.take(5),
        NUMBERS.skip(1),
        NUMBERS.shard(2, 1),
        NUMBERS.subset(0.1, 0.9),
        NUMBERS.on_damage("skip", 3),
        NUMBERS.assert_cardinality(49),
        NUMBERS.prefetch(2),
        NUMBERS.batch(2).expect(["int64"], [[None]]),
        NUMBERS.batch(2).rebatch(3),
        NUMBERS.batch(2).pad_remainder(4),
        NUMBERS.batch(2).split_batches(2),
        NUMBERS.window(2).flat_map(lambda window: window.batch(2)),
        NUMBERS.interleave(fl.range, 2),
        fl.range(3).flat_map(NUMBERS.take),
        NUMBERS.choose_fastest_branch(branch * 2, 2),
        fl.choose_fastest([NUMBERS, NUMBERS], 2),
        fl.mix([NUMBERS, NUMBERS], [1, 2], 1),
        fl.mix([NUMBERS, NUMBERS], {0: [1, 2], 3: [2, 1]}, 1),
        rows.batch_by_size(fl.size, 9),
        rows.padded_batch(2),
        rows.pack(8),
    ]


def kernels():
    def of(value, *functions):
        return [fl.from_tensors(value).repeat(3).map(function) for function in functions]

    pixels = photo(12, 12)
    return [
        *of(
            np.arange(4),
            lambda x: fl.squeeze(x.reshape(1, 4), [0]),
            lambda x: x + fl.random_uniform([4], 1, 9, "int64", 1),
            lambda x: x[1:3],
            lambda x: fl.stack([x, x]),
            lambda x: tuple(fl.split(x, 2)),
            lambda x: fl.one_hot(x, 4),
            lambda x: fl.gather(x, x),
            lambda x: fl.random_seed(1),
            lambda x: fl.text.pad(x, 6),
            fl.text.shift_targets,
        ),
        *of(encoded(voice(0.01)), fl.decode_audio, fl.audio.duration),
        *of(
            np.ones(500, np.float32),
            lambda x: fl.audio.resample(x, 16000, 8000),
            lambda x: fl.audio.gain(x, (-3, 3)),
            fl.audio.speed,
            fl.audio.log_mel,
        ),
        *of(np.ones((9, 9), np.float32), fl.audio.spec_augment),
        *of(b"a b", fl.strings.split, lambda x: fl.strings.hash(x, 9, 1)),
        *of(b'{"v": [1]}', lambda x: fl.parse_json(x, {"v": [np.int64]})),
        *of(saved(to_pillow(pixels), "JPEG"), fl.decode_image),
        *of(saved(pixels[..., :1], "PNG"), fl.decode_mask),
        *of(encode(count=4, size=(16, 16)), lambda x: fl.decode_video(x, 2, if_short="loop")),
        *of(
            pixels,
            lambda x: fl.sample_distorted_bounding_box(fl.shape(x)),
            lambda x: fl.image.resize(x, (8, 8)),
            lambda x: fl.image.center_crop(x, 8),
            lambda x: fl.image.random_resized_crop(x, 8),
            lambda x: fl.image.random_crop(x, 8, 2),
            fl.image.random_horizontal_flip,
            lambda x: fl.image.color_jitter(x, 0.1, 0.1, 0.1, 0.1),
            fl.image.rand_augment,
            fl.image.random_erasing,
            fl.image.normalize,
            lambda x: fl.image.random_resize(x, 4, 9),
            lambda x: fl.image.resize_to_bucket(x, [(4, 6)]),
            lambda x: fl.image.aspect_bucket(fl.shape(x), [(4, 6)]),
            lambda x: fl.image.pad((x, fl.image.Mask(x[..., 0])), 1),
            fl.image.random_zoom_out,
            lambda x: fl.image.random_iou_crop((x, fl.image.Boxes([[1, 1, 6, 6]]), [1])),
            lambda x: fl.image.random_affine(x, 9, (0.1, 0.1), (1, 2), (0, 1, 0, 1), center=(1, 1)),
            fl.image.grayscale,
            lambda x: fl.image.gaussian_blur(x, 3),
            fl.image.random_photometric_distort,
            fl.image.trivial_augment,
            fl.image.auto_augment,
            fl.image.aug_mix,
        ),
        *of((np.stack([pixels] * 2), np.arange(2)), lambda x, y: fl.image.mixup(x, y, 2)),
    ]


def beyond_the_python_api():
    tuned = NUMBERS.to_proto()
    options = tuned.nodes.add().options.values
    options.distribute_options.num_devices = 1
    options.threading_options.private_threadpool_size = 1
    options.autotune_options.cpu_budget = 1
    promising = fl.range(3).flat_map(fl.range).to_proto()
    promised = promising.nodes[-1].flat_map.function.promised_element
    promised.leaves.add(dtype="INT64").shape.SetInParent()
    return [tuned, promising]


def specs(root):
    datasets = (*sources(root), chats(root), *operators(), *kernels())
    return [dataset.to_proto() for dataset in datasets] + beyond_the_python_api()
