"""What a dataset answers by asking a private daemon."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from feedline._base.error import invalid
from feedline._spec import graphs, readers
from feedline._trace import scopes


class ReadingOps(graphs.Graph):
    """A dataset that comes from class folders or COCO has `classes` and `class_to_idx` too."""

    classes: list[str]
    class_to_idx: dict[str, int]

    def __iter__(self) -> Iterator[Any]:
        """The first epoch, each time. A `Loader` goes on from epoch to epoch."""
        return self._reader().stream(self)

    def __len__(self) -> int:
        """The elements in an epoch. If the plan doesn't say, the daemon goes over their order."""
        return self._reader().length(self)

    def __bool__(self) -> bool:
        return True

    def preview(self, count: int = 8) -> Any:
        """The first examples. A notebook shows them as a table with images, a terminal as text."""
        if count < 1:
            raise invalid(f"count is {count}; use 1 or more")
        return self._reader().preview(self, count)

    if not TYPE_CHECKING:
        # These are no properties, since Python would replace a property's AttributeError.
        def __getattr__(self, name):
            if name not in ("classes", "class_to_idx"):
                return super().__getattr__(name)
            classes = readers.outside_tracing(lambda: readers.reader().classes(self))
            if classes is None:
                raise AttributeError(
                    f"the dataset has no {name}. They come from fl.image_folder, fl.coco or the "
                    "`classes` of what fl.from_python is given, and all sources must have the same"
                )
            if name == "classes":
                return classes
            # A label that no class has is named "".
            return {own: i for i, own in enumerate(classes) if own != ""}

    def _reader(self) -> readers.Reader:
        if scopes.current() is not None:
            raise TypeError(
                "a dataset can't be read inside a traced function. Read it beforehand, or return "
                "it from the function of a flat_map"
            )
        return readers.reader()
