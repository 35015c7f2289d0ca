"""Trains a two-layer NumPy classifier on Fashion-MNIST, streamed from a Feedline daemon.

The daemon's data root must hold the four IDX files, as Debian's dataset-fashion-mnist does.
"""

import argparse
import os
import time

# The matrices are small, and spinning BLAS threads would take the daemon's cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import numpy.typing as npt
from tqdm import tqdm

import feedline as fl

Floats = npt.NDArray[np.float32]
Labels = npt.NDArray[np.uint8]

BATCH_SIZE = 128
PIXELS = 28 * 28
HIDDEN = 128
CLASSES = 10


def examples(split: str) -> fl.Dataset:
    images = fl.array(f"{split}-images-idx3-ubyte.gz")
    labels = fl.array(f"{split}-labels-idx1-ubyte.gz")
    return fl.zip(images, labels).map(
        lambda image, label: (image.reshape(PIXELS) / 127.5 - 1, label)
    )


class Classifier:
    def __init__(self) -> None:
        random = np.random.default_rng(0)
        shapes = [(PIXELS, HIDDEN), (HIDDEN,), (HIDDEN, CLASSES), (CLASSES,)]
        self.weights = [random.normal(0, 0.04, shape).astype(np.float32) for shape in shapes]
        self.velocities = [np.zeros_like(weights) for weights in self.weights]

    def forward(self, images: Floats) -> tuple[Floats, Floats]:
        hidden = np.maximum(images @ self.weights[0] + self.weights[1], 0)
        return hidden, hidden @ self.weights[2] + self.weights[3]

    def train(self, images: Floats, labels: Labels, rate: float) -> float:
        """Takes one step of SGD with momentum, and returns the loss."""
        hidden, logits = self.forward(images)
        error = np.exp(logits - logits.max(axis=1, keepdims=True))
        error /= error.sum(axis=1, keepdims=True)
        truth = np.arange(len(labels)), labels
        loss = -np.log(error[truth]).mean()
        error[truth] -= 1
        error /= len(labels)
        hidden_error = (error @ self.weights[2].T) * (hidden > 0)
        gradients = [images.T @ hidden_error, hidden_error.sum(0), hidden.T @ error, error.sum(0)]
        for weights, velocity, gradient in zip(
            self.weights, self.velocities, gradients, strict=True
        ):
            velocity *= 0.9
            velocity += gradient
            weights -= rate * velocity
        return float(loss)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", default="127.0.0.1:7450")
    parser.add_argument("--epochs", type=int, default=5)
    arguments = parser.parse_args()

    train = examples("train").shuffle(fl.UNKNOWN_CARDINALITY, seed=1).batch(BATCH_SIZE)
    test = examples("t10k").batch(1000)
    model = Classifier()
    with fl.connect(arguments.server) as client:
        steps = arguments.epochs * client.describe(train).cardinality
        seen = 0
        start = time.perf_counter()
        progress = tqdm(
            client.stream(train, epochs=arguments.epochs), "training", steps, unit=" batches"
        )
        for step, (images, labels) in enumerate(progress):
            loss = model.train(images, labels, rate=0.05 * (1 - step / steps))
            progress.set_postfix_str(f"loss {loss:.3f}", refresh=False)
            seen += len(labels)
        seconds = time.perf_counter() - start
        hits = [
            model.forward(images)[1].argmax(axis=1) == labels
            for images, labels in client.stream(test)
        ]

    print(f"test accuracy: {np.concatenate(hits).mean():.1%}")
    print(f"{seen / seconds:,.0f} examples/s, training included ({seen:,} in {seconds:.1f} s)")


if __name__ == "__main__":
    main()
