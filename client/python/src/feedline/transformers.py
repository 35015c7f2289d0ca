"""Hugging Face's Trainer on feedline's loader. docs/frameworks.md explains it."""

from typing import Any

import torch
import transformers
from transformers.trainer_callback import ExportableState

from feedline._base.error import Error, invalid
from feedline._training.torch_feeds import is_pipeline
from feedline.torch import DataLoader

__all__ = ["LoaderState", "Trainer"]

_WAY_OUT = ". With ignore_data_skip=True, Trainer resumes and reads that epoch from its start"


class LoaderState(transformers.TrainerCallback, ExportableState):
    """Keeps the state of the Trainer's feedline loader in each checkpoint's trainer_state.json."""

    def __init__(self) -> None:
        self._loader: DataLoader | None = None
        self._step_size = 0

    def state(self) -> dict[str, Any]:
        held = self._loader and {"loader": self._loader.state_dict(), "step": self._step_size}
        return {"args": {}, "attributes": {}, **(held or {})}

    def on_train_begin(self, args: Any, state: Any, control: Any, **others: Any) -> None:
        loader = others["train_dataloader"]
        self._loader = loader if isinstance(loader, DataLoader) else None
        # Trainer expects the entry, also after it has loaded a checkpoint that has none.
        saved = state.stateful_callbacks.setdefault(type(self).__name__, {})
        if self._loader is None:
            return
        batch = loader.batch_size * loader.world_size if loader.batch_size else 1
        self._step_size = batch * args.gradient_accumulation_steps
        if state.global_step == 0 or args.ignore_data_skip:
            return
        if "loader" not in saved:
            if state.epoch % 1:
                raise Error(
                    "FAILED_PRECONDITION",
                    f"the checkpoint, from within an epoch, lacks the loader's state{_WAY_OUT}",
                )
            return
        if saved["step"] != self._step_size:
            raise Error(
                "FAILED_PRECONDITION",
                f"the checkpoint's optimizer steps had {saved['step']} examples, not "
                f"{self._step_size}, and Trainer finds its place by counting steps. Set the batch "
                "size or gradient_accumulation_steps so that they have as many as before",
            )
        try:
            loader.load_state_dict(saved["loader"])
        except Error as error:
            raise Error(error.code, error.message + _WAY_OUT) from None


class Trainer(transformers.Trainer):
    """Trains from feedline's loader, made with the arguments that PyTorch's would have had.

    `train_dataset` may also be a feedline loader that gives whole batches.
    """

    def train(self, *arguments: Any, **options: Any) -> Any:
        if not any(isinstance(own, LoaderState) for own in self.callback_handler.callbacks):
            self.add_callback(LoaderState())
        return super().train(*arguments, **options)

    def _get_dataloader(self, dataset: Any, *arguments: Any, **options: Any) -> Any:
        if is_pipeline(dataset) or (isinstance(dataset, DataLoader) and dataset.batch_size):
            raise invalid(
                "Trainer batches what it evaluates, so pass a pipeline of single examples as "
                "feedline.torch.DataLoader(pipeline), with no batch_size"
            )
        return super()._get_dataloader(dataset, *arguments, **options)

    def get_train_dataloader(self) -> Any:
        if isinstance(self.train_dataset, DataLoader):
            return self.accelerator.prepare(self.train_dataset)
        if is_pipeline(self.train_dataset):
            raise invalid(
                "pass a pipeline as train_dataset=feedline.torch.DataLoader(pipeline, batch_size)"
            )
        # Trainer makes its DataLoader and has it prepared in one step.
        self.accelerator.prepare = lambda loader: loader
        try:
            usual = super().get_train_dataloader()
        finally:
            del self.accelerator.prepare
        order = {"batch_size": usual.batch_size, "drop_last": usual.drop_last}
        if usual.batch_size is None:
            order = {"batch_sampler": usual.batch_sampler}
        elif not isinstance(usual.dataset, torch.utils.data.IterableDataset):
            order["sampler"] = usual.sampler
        loader = DataLoader(
            usual.dataset,
            num_workers=usual.num_workers,
            collate_fn=usual.collate_fn,
            pin_memory=usual.pin_memory and torch.cuda.is_available(),
            worker_init_fn=usual.worker_init_fn,
            multiprocessing_context=usual.multiprocessing_context,
            prefetch_factor=usual.prefetch_factor,
            persistent_workers=usual.persistent_workers,
            seed=self.args.seed if self.args.data_seed is None else self.args.data_seed,
            **order,
        )
        return self.accelerator.prepare(loader)
