"""Uses an installed Feedline, with each library that the daemon loads only when it needs it."""

import subprocess
import sys

import feedline as fl


def count(tokens):
    return len(tokens)


def read(client, name, decode):
    """Returns the reason, if the daemon can't read it."""
    try:
        (value,) = client.stream(fl.files(name).map(lambda file: decode(file["bytes"])))
    except fl.Error as error:
        return error.message
    if name.startswith("orange"):
        assert value.shape == (8, 16, 3)
        assert abs(value.astype(int) - [200, 100, 50]).max() < 4
    else:
        assert value.std() > 0.01
    return ""


MEDIA = {
    "orange.tiff": fl.decode_image,
    "orange.avif": fl.decode_image,
    "voice.mp3": lambda data: fl.decode_audio(data, 11_111),
    "film.mp4": lambda data: fl.decode_video(data, 2, start=1),
}

if __name__ == "__main__":
    assert "site-packages" in fl.__file__
    with fl.local() as client:
        command = [sys.executable, "fashion_mnist.py", "--epochs=1", f"--server={client.address}"]
        output = subprocess.run(command, capture_output=True, text=True)
        print(output.stdout, end="")
        assert output.returncode == 0, output.stderr
        assert float(output.stdout.split()[2].rstrip("%")) > 80
        rows = fl.parquet("table.parquet")
        tokens = rows.map(lambda row: fl.text.tokenize(row["text"], "tokenizer.model"))
        assert min(client.stream(tokens.map_python(count, int))) > 1
        assert read(client, "orange.png", fl.decode_image) == ""
        for name, decode in MEDIA.items():
            problem = read(client, name, decode)
            assert "feedline[media]" in problem if "--without-media" in sys.argv else not problem

    # A store that isn't there is noticed only once its client has been loaded.
    flags = [
        "--data-root=s3://bucket",
        "--s3-endpoint=http://127.0.0.1:1",
        "--store-retry-seconds=0",
    ]
    serve = [
        fl._client.daemon_process._find_program(),
        "serve",
        "--exit-with-stdin",
        "--listen=127.0.0.1:0",
    ]
    with subprocess.Popen(
        [*serve, *flags], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as daemon:
        problem = ""
        try:
            fl.connect(daemon.stdout.readline().split()[-1].decode()).describe(fl.tfrecord("*"))
        except fl.Error as error:
            problem = error.message
        assert "connect" in problem.lower(), problem
