"""What sets a loader's random numbers apart from those of other loaders with its seed."""

import dataclasses

from feedline._datasets import fingerprints


@dataclasses.dataclass
class Variation:
    """All zero for a loader that has a seed of its own, or that is the first of its kind."""

    # How many loaders of its kind came before it. A copy of a loader has the same number.
    number: int = 0
    # Loaders that are read side by side each have another.
    branch: int = 0
    # Its first epoch is shuffled as this epoch of the first loader would be.
    first_epoch: int = 0

    def of(self, seed: int, epoch: int) -> tuple[int, int]:
        """The seed and the epoch from which that epoch's random numbers follow."""
        own = fingerprints.seed_of(seed, "branch", self.branch) if self.branch else seed
        return own, self.first_epoch + epoch

    def summary(self, seed: int) -> int:
        """Ranks that have the same draw the same."""
        return fingerprints.seed_of(*self.of(seed, 0)) if self.branch or self.first_epoch else seed
