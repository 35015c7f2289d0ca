"""SPDL's pipeline of threads, over whole batches."""

import contextlib
import importlib.metadata
import itertools
from collections.abc import Iterator

from spdl.pipeline import PipelineBuilder  # type: ignore[import-not-found]

from loaders import Batches, Job, Opener, by_index, torch_images

VERSION = f"SPDL {importlib.metadata.version('spdl')}"


@contextlib.contextmanager
def serve(job: Job) -> Iterator[Opener]:
    def open_stream(_: int) -> Batches:
        dataset, threads = by_index.dataset(job, torch_images.augment), job.settings["workers"]
        # A hand-over between threads costs more than a cheap batch, so several travel together.
        together = job.settings.get("together", 1)
        pipeline = (
            PipelineBuilder()
            .add_source(itertools.count(0, together))
            .pipe(
                lambda n: [dataset[n + i] for i in range(together)],
                concurrency=threads,
                output_order="input",
            )
            .add_sink(2)
            .build(num_threads=threads)
        )
        running.enter_context(pipeline.auto_stop())
        return itertools.chain.from_iterable(pipeline)

    with contextlib.ExitStack() as running:
        yield open_stream
