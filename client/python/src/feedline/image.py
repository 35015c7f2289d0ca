"""Image transforms for traced values, with the results of Pillow and torchvision.

Each takes uint8 [..., height, width, channels] unless it says otherwise. A `size` is a height and a
width, or one number for both. A random transform draws anew for each image, from `seed` or else the
stream's.

Each also takes a tuple or dict of an image and what goes with it, such as a `Mask` and `Boxes`. It
then draws once for all, and gives them back in the same nesting.
"""

from feedline._image.colour import (
    color_jitter,
    gaussian_blur,
    grayscale,
    random_adjust_sharpness,
    random_autocontrast,
    random_equalize,
    random_erasing,
    random_grayscale,
    random_invert,
    random_photometric_distort,
    random_posterize,
    random_solarize,
    solarize,
)
from feedline._image.geometry import (
    affine,
    aspect_bucket,
    center_crop,
    pad,
    random_affine,
    random_crop,
    random_horizontal_flip,
    random_iou_crop,
    random_resize,
    random_resized_crop,
    random_rotation,
    random_shortest_size,
    random_vertical_flip,
    random_zoom_out,
    resize,
    resize_to_bucket,
    rotate,
    scale_jitter,
)
from feedline._image.model_inputs import (
    cutmix,
    mix,
    mixup,
    normalize,
    to_channels_first,
    to_channels_last,
)
from feedline._image.policies import (
    aug_mix,
    auto_augment,
    rand_augment,
    random_apply,
    random_choice,
    trivial_augment,
)
from feedline._image.targets import Boxes, Clip, Keypoints, Labels, Mask, sanitize_boxes

__all__ = [
    "Boxes",
    "Clip",
    "Keypoints",
    "Labels",
    "Mask",
    "affine",
    "aspect_bucket",
    "aug_mix",
    "auto_augment",
    "center_crop",
    "color_jitter",
    "cutmix",
    "gaussian_blur",
    "grayscale",
    "mix",
    "mixup",
    "normalize",
    "pad",
    "rand_augment",
    "random_adjust_sharpness",
    "random_affine",
    "random_apply",
    "random_autocontrast",
    "random_choice",
    "random_crop",
    "random_equalize",
    "random_erasing",
    "random_grayscale",
    "random_horizontal_flip",
    "random_invert",
    "random_iou_crop",
    "random_photometric_distort",
    "random_posterize",
    "random_resize",
    "random_resized_crop",
    "random_rotation",
    "random_shortest_size",
    "random_solarize",
    "random_vertical_flip",
    "random_zoom_out",
    "resize",
    "resize_to_bucket",
    "rotate",
    "sanitize_boxes",
    "scale_jitter",
    "solarize",
    "to_channels_first",
    "to_channels_last",
    "trivial_augment",
]
