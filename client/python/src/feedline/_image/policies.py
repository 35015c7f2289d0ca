"""Random choices among transforms."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from feedline._base.error import choice, invalid
from feedline._image import arguments
from feedline._image.arguments import Colour, filter_of, transform
from feedline._image.learned_policies import POLICIES
from feedline._trace import lineage, scopes
from feedline._trace.array_functions import reduce_sum
from feedline._trace.basic_functions import random_uniform
from feedline._trace.control_flow import switch_case
from feedline.v1 import image_pb2 as pb
from feedline.v1.tensor_pb2 import TensorRole

Transform = Callable[[Any], Any]


def random_apply(
    images: Any, function: Transform, p: float = 0.5, *, seed: int | None = None
) -> Any:
    """Gives `function(images)` with the probability `p`, and otherwise `images`."""
    if not 0 <= p <= 1:
        raise invalid(f"p is {p}; use 0 to 1")
    return random_choice(images, [function, lambda same: same], [p, 1 - p], seed=seed)


def random_choice(
    images: Any,
    functions: Sequence[Transform],
    p: Sequence[float] | None = None,
    *,
    seed: int | None = None,
) -> Any:
    """Calls one of `functions`, which is drawn once for each element, with the weights `p`."""
    weights = [1.0] * len(functions) if p is None else list(p)
    if len(weights) != len(functions) or not sum(weights) > 0 or min(weights) < 0:
        raise invalid(f"p is {p}; give a weight of 0 or more for each function, not all 0")
    if seed is not None:
        _refuse_pairing_by_seed(images, seed)
    totals = list(itertools.accumulate(weights))
    passed = random_uniform(dtype="float64", seed=seed) >= [total / totals[-1] for total in totals]
    branches = [lambda function=function: function(images) for function in functions]
    return switch_case(reduce_sum(passed.astype("int32")), branches)


def _refuse_pairing_by_seed(images: Any, seed: int) -> None:
    """The daemon sees only a branch on a random number here, so it can't refuse this itself."""
    makers = lineage.find(images, ("decode_image", "decode_mask", "mark"), lambda *_: True)
    is_mask = bool(makers) and all(
        step.HasField("decode_mask") or step.mark.role == TensorRole.MASK for step, _ in makers
    )
    scope = scopes.current()
    if scope is not None and scope.choice_seeds.setdefault(seed, is_mask) != is_mask:
        raise invalid(
            "an image and a mask each get a random choice with the same seed, but each choice "
            "draws its own numbers. Give both to one call, as (image, fl.image.Mask(mask))"
        )


def rand_augment(
    images: Any,
    num_ops: int = 2,
    magnitude: int = 9,
    num_magnitude_bins: int = 31,
    interpolation: str = "nearest",
    fill: Colour = 0,
    *,
    seed: int | None = None,
) -> Any:
    spec = pb.RandAugment(
        num_ops=num_ops,
        magnitude=magnitude,
        num_magnitude_bins=num_magnitude_bins,
        filter=filter_of(interpolation),
        seed=seed,
    )
    if arguments.is_byte(fill):
        spec.fill = int(arguments.numbers(fill)[0])
    else:
        spec.fills.CopyFrom(arguments.fills(fill))
    return transform(images, rand_augment=spec)


def trivial_augment(
    images: Any,
    num_magnitude_bins: int = 31,
    interpolation: str = "nearest",
    fill: Colour = 0,
    *,
    seed: int | None = None,
) -> Any:
    """torchvision's TrivialAugmentWide."""
    spec = pb.TrivialAugment(
        num_magnitude_bins=num_magnitude_bins,
        filter=filter_of(interpolation),
        fills=arguments.fills(fill),
        seed=seed,
    )
    return transform(images, trivial_augment=spec)


def auto_augment(
    images: Any,
    policy: str = "imagenet",
    interpolation: str = "nearest",
    fill: Colour = 0,
    *,
    seed: int | None = None,
) -> Any:
    """`policy` is "imagenet", "cifar10" or "svhn"."""
    name = choice("policy", policy, [name.upper() for name in POLICIES]).lower()
    spec = pb.AutoAugment(filter=filter_of(interpolation), fills=arguments.fills(fill), seed=seed)
    for line in POLICIES[name].strip().splitlines():
        operations = spec.sub_policies.add().operations
        for op, probability, *magnitude in map(str.split, line.split(",")):
            operations.add(op=op.upper(), probability=float(probability), magnitude=int(*magnitude))
    return transform(images, auto_augment=spec)


def aug_mix(
    images: Any,
    severity: int = 3,
    mixture_width: int = 3,
    chain_depth: int = -1,
    alpha: float = 1.0,
    all_ops: bool = True,
    interpolation: str = "bilinear",
    fill: Colour = 0,
    *,
    seed: int | None = None,
) -> Any:
    spec = pb.AugMix(
        severity=severity,
        mixture_width=mixture_width,
        chain_depth=chain_depth,
        alpha=alpha,
        all_ops=all_ops,
        filter=filter_of(interpolation),
        fills=arguments.fills(fill),
        seed=seed,
    )
    return transform(images, aug_mix=spec)
