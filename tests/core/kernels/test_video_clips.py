"""Which frames a clip has: drawn starts, short videos, fused steps, and resuming."""

import numpy as np
import pytest

import feedline as fl
from tests.support import videos
from tests.support.values import raises, read
from tests.support.videos import encode


def arrays(stream):
    return [np.array(element) for element in stream]


def frame_numbers(client, dataset, **options):
    numbers = {frame.tobytes(): n for n, frame in enumerate(videos.decode(encode()))}
    clips = client.stream(dataset, **{"seed": 1} | options)
    return [[numbers[frame.tobytes()] for frame in clip] for clip in clips]


def copies(count, *arguments, **options):
    contents = fl.from_tensors(encode()).repeat(count)
    return contents.map(lambda x: fl.decode_video(x, *arguments, **options))


def test_every_start_that_fits_is_drawn(client):
    clips = frame_numbers(client, copies(120, 4, stride=11))
    assert {tuple(clip) for clip in clips} == {tuple(range(n, n + 34, 11)) for n in range(7)}
    assert np.bincount([clip[0] for clip in clips]).min() >= 8


def test_by_default_a_clip_is_16_frames_in_a_row(client):
    [clip] = frame_numbers(client, copies(1))
    assert clip == list(range(clip[0], clip[0] + 16))


def test_the_draw_follows_the_seed_the_epoch_and_the_step(client):
    first = frame_numbers(client, copies(8, 1), epochs=2)
    assert first == frame_numbers(client, copies(8, 1), epochs=2)
    assert first[:8] != first[8:]
    assert first[:8] != frame_numbers(client, copies(8, 1), seed=2)
    seeded = copies(8, 1, seed=5)
    assert frame_numbers(client, seeded, seed=1) == frame_numbers(client, seeded, seed=2)
    contents = fl.from_tensors(encode()).repeat(8)
    views = contents.map(lambda x: fl.concat([fl.decode_video(x, 1), fl.decode_video(x, 1)], 0))
    assert any(one != other for one, other in frame_numbers(client, views))


@pytest.mark.parametrize(
    ("arguments", "if_short", "expected"),
    [
        ((4, 36, 1), "fail", [36, 37, 38, 39]),
        ((4, 35, 2), "repeat_last", [35, 37, 39, 39]),
        ((4, None, 19), "repeat_last", [0, 19, 38, 39]),
        ((2, 2**63 - 1, 2**63 - 1), "repeat_last", [39, 39]),
        ((4, 35, 3), "loop", [35, 38, 1, 4]),
        ((4, None, 20), "loop", [0, 20, 0, 20]),
        ((2, 2**63 - 1, 2**63 - 1), "loop", [7, 14]),
        ((None, 30, 4), "fail", [30, 34, 38]),
        ((None, None, 13), "fail", [0, 13, 26, 39]),
    ],
)
def test_the_end_of_the_video(client, arguments, if_short, expected):
    assert frame_numbers(client, copies(1, *arguments, if_short=if_short)) == [expected]


def test_a_short_video_can_be_skipped_or_filtered(client):
    contents = fl.from_tensor_slices([encode(count=12), encode()])
    clips = contents.map(lambda x: fl.decode_video(x, 8, 0, 2))
    with raises("INVALID_ARGUMENT", "has 12 frames", "needs 15", "if_short"):
        read(client, clips)
    long = contents.filter(lambda x: fl.video_info(x)["frames"] >= 15)
    for dataset in (clips.on_damage("skip"), long.map(lambda x: fl.decode_video(x, 8, 0, 2))):
        assert frame_numbers(client, dataset) == [list(range(0, 15, 2))]


@pytest.mark.parametrize(
    ("function", "phrase"),
    [
        (lambda x: fl.decode_video(x, 0), "frames is 0"),
        (lambda x: fl.decode_video(x, 2**62, if_short="loop"), "use 1 to 100000"),
        (lambda x: fl.decode_video(x, start=-1), "start is -1"),
        (lambda x: fl.decode_video(x, start=fl.constant(-2)), "start is -2"),
        (lambda x: fl.decode_video(x, start=fl.arange(2)), "one integer"),
        (lambda x: fl.decode_video(x, None, 40), "has 40 frames"),
        (lambda x: fl.decode_video(x, stride=0), "stride is 0"),
        (lambda x: fl.decode_video(x, max_pixels=0), "max_pixels is 0"),
        (lambda x: fl.decode_video(x, if_short="pad"), "repeat_last"),
        (lambda x: fl.decode_video(fl.stack([x, x])), "before batching"),
        (lambda x: fl.video_info(fl.strings.length(x)), "the video's bytes"),
    ],
    ids=range(11),
)
def test_wrong_arguments(client, function, phrase):
    with raises("INVALID_ARGUMENT", phrase):
        read(client, fl.from_tensors(encode()).map(function), seed=1)


def augment(clip):
    return fl.image.random_horizontal_flip(fl.image.random_resized_crop(clip, 16))


@pytest.mark.parametrize(
    "transform",
    [lambda clip: fl.image.center_crop(fl.image.resize(clip, 20), 16), augment],
    ids=["fixed", "random"],
)
def test_fused_steps_give_the_same_pixels(client, transform):
    def apart(content):
        # A clip that something else uses is not fused.
        clip = fl.decode_video(content, 3)
        return transform(clip), clip

    contents = fl.from_tensors(encode()).repeat(9)
    fused = contents.map(lambda x: transform(fl.decode_video(x, 3))).batch(9)
    [ours] = arrays(client.stream(fused, seed=1))
    theirs, _ = next(iter(client.stream(contents.map(apart).batch(9), seed=1)))
    assert ours.shape == (9, 3, 16, 16, 3)
    np.testing.assert_array_equal(ours, theirs)


def test_one_draw_serves_all_frames(client):
    still = fl.from_tensors(encode(count=1)).repeat(6)
    crops = still.map(lambda x: augment(fl.decode_video(x, 4, if_short="loop")))
    clips = arrays(client.stream(crops, seed=1))
    assert all((clip == clip[0]).all() for clip in clips)
    assert len({clip.tobytes() for clip in clips}) == 6


def test_the_same_bits_on_any_threads_and_ranks_and_after_a_resume(client, one_thread, data):
    for codec, container in [("h264", "mp4"), ("hevc", "matroska"), ("vp9", "webm")]:
        (data / codec).mkdir()
        for count in (20, 40):
            (data / codec / f"{count}.mp4").write_bytes(encode(codec, container, count=count))
    files = fl.image_folder(data, extensions=["mp4"]).global_shuffle().repeat(2)
    dataset = files.map(lambda row: augment(fl.decode_video(row["bytes"], 4))).batch(4)
    stream = client.stream(dataset, epochs=2, seed=3)
    batches, cursors = zip(*[(np.array(batch), stream.cursor) for batch in stream], strict=True)
    assert len({clip.tobytes() for batch in batches for clip in batch}) == 24

    np.testing.assert_array_equal(arrays(one_thread.stream(dataset, epochs=2, seed=3)), batches)
    for done, cursor in enumerate(cursors[:-1], 1):
        ranks = [arrays(client.stream(dataset, 2, rank, 2, cursor, seed=3)) for rank in range(2)]
        np.testing.assert_array_equal(np.concatenate(ranks, axis=1), batches[done:])
