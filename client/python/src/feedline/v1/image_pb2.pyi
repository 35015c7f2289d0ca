from feedline.v1 import tensor_pb2 as _tensor_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class AdjustImage(_message.Message):
    __slots__ = ["amount", "op", "probability", "seed"]
    class Op(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    AMOUNT_FIELD_NUMBER: _ClassVar[int]
    AUTOCONTRAST: AdjustImage.Op
    EQUALIZE: AdjustImage.Op
    GRAYSCALE: AdjustImage.Op
    INVERT: AdjustImage.Op
    OP_FIELD_NUMBER: _ClassVar[int]
    POSTERIZE: AdjustImage.Op
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    SHARPNESS: AdjustImage.Op
    SOLARIZE: AdjustImage.Op
    amount: float
    op: AdjustImage.Op
    probability: float
    seed: int
    def __init__(self, op: _Optional[_Union[AdjustImage.Op, str]] = ..., amount: _Optional[float] = ..., probability: _Optional[float] = ..., seed: _Optional[int] = ...) -> None: ...

class AspectBucket(_message.Message):
    __slots__ = ["sizes"]
    SIZES_FIELD_NUMBER: _ClassVar[int]
    sizes: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, sizes: _Optional[_Iterable[int]] = ...) -> None: ...

class AugMix(_message.Message):
    __slots__ = ["all_ops", "alpha", "chain_depth", "fills", "filter", "mixture_width", "seed", "severity"]
    ALL_OPS_FIELD_NUMBER: _ClassVar[int]
    ALPHA_FIELD_NUMBER: _ClassVar[int]
    CHAIN_DEPTH_FIELD_NUMBER: _ClassVar[int]
    FILLS_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    MIXTURE_WIDTH_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    SEVERITY_FIELD_NUMBER: _ClassVar[int]
    all_ops: bool
    alpha: float
    chain_depth: int
    fills: Fill
    filter: Interpolation.Filter
    mixture_width: int
    seed: int
    severity: int
    def __init__(self, severity: _Optional[int] = ..., mixture_width: _Optional[int] = ..., chain_depth: _Optional[int] = ..., alpha: _Optional[float] = ..., all_ops: bool = ..., filter: _Optional[_Union[Interpolation.Filter, str]] = ..., fills: _Optional[_Union[Fill, _Mapping]] = ..., seed: _Optional[int] = ...) -> None: ...

class AutoAugment(_message.Message):
    __slots__ = ["fills", "filter", "seed", "sub_policies"]
    class Op(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    class Operation(_message.Message):
        __slots__ = ["magnitude", "op", "probability"]
        MAGNITUDE_FIELD_NUMBER: _ClassVar[int]
        OP_FIELD_NUMBER: _ClassVar[int]
        PROBABILITY_FIELD_NUMBER: _ClassVar[int]
        magnitude: int
        op: AutoAugment.Op
        probability: float
        def __init__(self, op: _Optional[_Union[AutoAugment.Op, str]] = ..., probability: _Optional[float] = ..., magnitude: _Optional[int] = ...) -> None: ...
    class SubPolicy(_message.Message):
        __slots__ = ["operations"]
        OPERATIONS_FIELD_NUMBER: _ClassVar[int]
        operations: _containers.RepeatedCompositeFieldContainer[AutoAugment.Operation]
        def __init__(self, operations: _Optional[_Iterable[_Union[AutoAugment.Operation, _Mapping]]] = ...) -> None: ...
    AUTO_CONTRAST: AutoAugment.Op
    BRIGHTNESS: AutoAugment.Op
    COLOR: AutoAugment.Op
    CONTRAST: AutoAugment.Op
    EQUALIZE: AutoAugment.Op
    FILLS_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    IDENTITY: AutoAugment.Op
    INVERT: AutoAugment.Op
    POSTERIZE: AutoAugment.Op
    ROTATE: AutoAugment.Op
    SEED_FIELD_NUMBER: _ClassVar[int]
    SHARPNESS: AutoAugment.Op
    SHEAR_X: AutoAugment.Op
    SHEAR_Y: AutoAugment.Op
    SOLARIZE: AutoAugment.Op
    SUB_POLICIES_FIELD_NUMBER: _ClassVar[int]
    TRANSLATE_X: AutoAugment.Op
    TRANSLATE_Y: AutoAugment.Op
    fills: Fill
    filter: Interpolation.Filter
    seed: int
    sub_policies: _containers.RepeatedCompositeFieldContainer[AutoAugment.SubPolicy]
    def __init__(self, sub_policies: _Optional[_Iterable[_Union[AutoAugment.SubPolicy, _Mapping]]] = ..., filter: _Optional[_Union[Interpolation.Filter, str]] = ..., fills: _Optional[_Union[Fill, _Mapping]] = ..., seed: _Optional[int] = ...) -> None: ...

class CenterCrop(_message.Message):
    __slots__ = ["height", "width"]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    height: int
    width: int
    def __init__(self, height: _Optional[int] = ..., width: _Optional[int] = ...) -> None: ...

class ColorJitter(_message.Message):
    __slots__ = ["brightness", "brightness_range", "contrast", "contrast_range", "hue", "hue_range", "saturation", "saturation_range", "seed"]
    BRIGHTNESS_FIELD_NUMBER: _ClassVar[int]
    BRIGHTNESS_RANGE_FIELD_NUMBER: _ClassVar[int]
    CONTRAST_FIELD_NUMBER: _ClassVar[int]
    CONTRAST_RANGE_FIELD_NUMBER: _ClassVar[int]
    HUE_FIELD_NUMBER: _ClassVar[int]
    HUE_RANGE_FIELD_NUMBER: _ClassVar[int]
    SATURATION_FIELD_NUMBER: _ClassVar[int]
    SATURATION_RANGE_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    brightness: float
    brightness_range: _containers.RepeatedScalarFieldContainer[float]
    contrast: float
    contrast_range: _containers.RepeatedScalarFieldContainer[float]
    hue: float
    hue_range: _containers.RepeatedScalarFieldContainer[float]
    saturation: float
    saturation_range: _containers.RepeatedScalarFieldContainer[float]
    seed: int
    def __init__(self, brightness: _Optional[float] = ..., contrast: _Optional[float] = ..., saturation: _Optional[float] = ..., hue: _Optional[float] = ..., seed: _Optional[int] = ..., brightness_range: _Optional[_Iterable[float]] = ..., contrast_range: _Optional[_Iterable[float]] = ..., saturation_range: _Optional[_Iterable[float]] = ..., hue_range: _Optional[_Iterable[float]] = ...) -> None: ...

class ConvertTargets(_message.Message):
    __slots__ = ["box_format", "mask_dtype"]
    class BoxFormat(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    BOX_FORMAT_FIELD_NUMBER: _ClassVar[int]
    CXCYWH: ConvertTargets.BoxFormat
    MASK_DTYPE_FIELD_NUMBER: _ClassVar[int]
    XYWH: ConvertTargets.BoxFormat
    XYXY: ConvertTargets.BoxFormat
    box_format: ConvertTargets.BoxFormat
    mask_dtype: _tensor_pb2.DType
    def __init__(self, mask_dtype: _Optional[_Union[_tensor_pb2.DType, str]] = ..., box_format: _Optional[_Union[ConvertTargets.BoxFormat, str]] = ...) -> None: ...

class Fill(_message.Message):
    __slots__ = ["image", "mask"]
    IMAGE_FIELD_NUMBER: _ClassVar[int]
    MASK_FIELD_NUMBER: _ClassVar[int]
    image: _containers.RepeatedScalarFieldContainer[float]
    mask: int
    def __init__(self, image: _Optional[_Iterable[float]] = ..., mask: _Optional[int] = ...) -> None: ...

class GaussianBlur(_message.Message):
    __slots__ = ["height", "seed", "sigma", "width"]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    SIGMA_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    height: int
    seed: int
    sigma: _containers.RepeatedScalarFieldContainer[float]
    width: int
    def __init__(self, height: _Optional[int] = ..., width: _Optional[int] = ..., sigma: _Optional[_Iterable[float]] = ..., seed: _Optional[int] = ...) -> None: ...

class Interpolation(_message.Message):
    __slots__ = []
    class Filter(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    BICUBIC: Interpolation.Filter
    BILINEAR: Interpolation.Filter
    LANCZOS: Interpolation.Filter
    NEAREST: Interpolation.Filter
    def __init__(self) -> None: ...

class Mark(_message.Message):
    __slots__ = ["role"]
    ROLE_FIELD_NUMBER: _ClassVar[int]
    role: _tensor_pb2.TensorRole.Kind
    def __init__(self, role: _Optional[_Union[_tensor_pb2.TensorRole.Kind, str]] = ...) -> None: ...

class MixImages(_message.Message):
    __slots__ = ["channels_first", "cutmix_alpha", "cutmix_probability", "label_smoothing", "mixup_alpha", "num_classes", "probability", "seed"]
    CHANNELS_FIRST_FIELD_NUMBER: _ClassVar[int]
    CUTMIX_ALPHA_FIELD_NUMBER: _ClassVar[int]
    CUTMIX_PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    LABEL_SMOOTHING_FIELD_NUMBER: _ClassVar[int]
    MIXUP_ALPHA_FIELD_NUMBER: _ClassVar[int]
    NUM_CLASSES_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    channels_first: bool
    cutmix_alpha: float
    cutmix_probability: float
    label_smoothing: float
    mixup_alpha: float
    num_classes: int
    probability: float
    seed: int
    def __init__(self, num_classes: _Optional[int] = ..., mixup_alpha: _Optional[float] = ..., cutmix_alpha: _Optional[float] = ..., probability: _Optional[float] = ..., cutmix_probability: _Optional[float] = ..., label_smoothing: _Optional[float] = ..., channels_first: bool = ..., seed: _Optional[int] = ...) -> None: ...

class MoveChannels(_message.Message):
    __slots__ = ["to_last"]
    TO_LAST_FIELD_NUMBER: _ClassVar[int]
    to_last: bool
    def __init__(self, to_last: bool = ...) -> None: ...

class Normalize(_message.Message):
    __slots__ = ["channels_first", "dtype", "mean", "scaling", "std"]
    class Scaling(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    CHANNELS_FIRST_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    FLOATS_TOO: Normalize.Scaling
    INTEGERS: Normalize.Scaling
    MEAN_FIELD_NUMBER: _ClassVar[int]
    NONE: Normalize.Scaling
    SCALING_FIELD_NUMBER: _ClassVar[int]
    STD_FIELD_NUMBER: _ClassVar[int]
    channels_first: bool
    dtype: _tensor_pb2.DType
    mean: _containers.RepeatedScalarFieldContainer[float]
    scaling: Normalize.Scaling
    std: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, mean: _Optional[_Iterable[float]] = ..., std: _Optional[_Iterable[float]] = ..., dtype: _Optional[_Union[_tensor_pb2.DType, str]] = ..., channels_first: bool = ..., scaling: _Optional[_Union[Normalize.Scaling, str]] = ...) -> None: ...

class PadAndCrop(_message.Message):
    __slots__ = ["fill", "fills", "height", "mode", "pad_if_needed", "padding", "seed", "sides", "width"]
    class Mode(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    CONSTANT: PadAndCrop.Mode
    EDGE: PadAndCrop.Mode
    FILLS_FIELD_NUMBER: _ClassVar[int]
    FILL_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    MODE_FIELD_NUMBER: _ClassVar[int]
    PADDING_FIELD_NUMBER: _ClassVar[int]
    PAD_IF_NEEDED_FIELD_NUMBER: _ClassVar[int]
    REFLECT: PadAndCrop.Mode
    SEED_FIELD_NUMBER: _ClassVar[int]
    SIDES_FIELD_NUMBER: _ClassVar[int]
    SYMMETRIC: PadAndCrop.Mode
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    fill: int
    fills: Fill
    height: int
    mode: PadAndCrop.Mode
    pad_if_needed: bool
    padding: int
    seed: int
    sides: _containers.RepeatedScalarFieldContainer[int]
    width: int
    def __init__(self, height: _Optional[int] = ..., width: _Optional[int] = ..., padding: _Optional[int] = ..., mode: _Optional[_Union[PadAndCrop.Mode, str]] = ..., fill: _Optional[int] = ..., seed: _Optional[int] = ..., sides: _Optional[_Iterable[int]] = ..., pad_if_needed: bool = ..., fills: _Optional[_Union[Fill, _Mapping]] = ...) -> None: ...

class PadImage(_message.Message):
    __slots__ = ["fills", "min_height", "min_width", "mode", "sides"]
    FILLS_FIELD_NUMBER: _ClassVar[int]
    MIN_HEIGHT_FIELD_NUMBER: _ClassVar[int]
    MIN_WIDTH_FIELD_NUMBER: _ClassVar[int]
    MODE_FIELD_NUMBER: _ClassVar[int]
    SIDES_FIELD_NUMBER: _ClassVar[int]
    fills: Fill
    min_height: int
    min_width: int
    mode: PadAndCrop.Mode
    sides: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, sides: _Optional[_Iterable[int]] = ..., min_height: _Optional[int] = ..., min_width: _Optional[int] = ..., mode: _Optional[_Union[PadAndCrop.Mode, str]] = ..., fills: _Optional[_Union[Fill, _Mapping]] = ...) -> None: ...

class PhotometricDistort(_message.Message):
    __slots__ = ["brightness", "contrast", "hue", "probability", "saturation", "seed"]
    BRIGHTNESS_FIELD_NUMBER: _ClassVar[int]
    CONTRAST_FIELD_NUMBER: _ClassVar[int]
    HUE_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    SATURATION_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    brightness: _containers.RepeatedScalarFieldContainer[float]
    contrast: _containers.RepeatedScalarFieldContainer[float]
    hue: _containers.RepeatedScalarFieldContainer[float]
    probability: float
    saturation: _containers.RepeatedScalarFieldContainer[float]
    seed: int
    def __init__(self, brightness: _Optional[_Iterable[float]] = ..., contrast: _Optional[_Iterable[float]] = ..., saturation: _Optional[_Iterable[float]] = ..., hue: _Optional[_Iterable[float]] = ..., probability: _Optional[float] = ..., seed: _Optional[int] = ...) -> None: ...

class RandAugment(_message.Message):
    __slots__ = ["fill", "fills", "filter", "magnitude", "num_magnitude_bins", "num_ops", "seed"]
    FILLS_FIELD_NUMBER: _ClassVar[int]
    FILL_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    MAGNITUDE_FIELD_NUMBER: _ClassVar[int]
    NUM_MAGNITUDE_BINS_FIELD_NUMBER: _ClassVar[int]
    NUM_OPS_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    fill: int
    fills: Fill
    filter: Interpolation.Filter
    magnitude: int
    num_magnitude_bins: int
    num_ops: int
    seed: int
    def __init__(self, num_ops: _Optional[int] = ..., magnitude: _Optional[int] = ..., num_magnitude_bins: _Optional[int] = ..., filter: _Optional[_Union[Interpolation.Filter, str]] = ..., fill: _Optional[int] = ..., seed: _Optional[int] = ..., fills: _Optional[_Union[Fill, _Mapping]] = ...) -> None: ...

class RandomAffine(_message.Message):
    __slots__ = ["center", "degrees", "expand", "fills", "filter", "scale", "seed", "shear_x", "shear_y", "shift", "translate"]
    CENTER_FIELD_NUMBER: _ClassVar[int]
    DEGREES_FIELD_NUMBER: _ClassVar[int]
    EXPAND_FIELD_NUMBER: _ClassVar[int]
    FILLS_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    SHEAR_X_FIELD_NUMBER: _ClassVar[int]
    SHEAR_Y_FIELD_NUMBER: _ClassVar[int]
    SHIFT_FIELD_NUMBER: _ClassVar[int]
    TRANSLATE_FIELD_NUMBER: _ClassVar[int]
    center: _containers.RepeatedScalarFieldContainer[float]
    degrees: _containers.RepeatedScalarFieldContainer[float]
    expand: bool
    fills: Fill
    filter: Interpolation.Filter
    scale: _containers.RepeatedScalarFieldContainer[float]
    seed: int
    shear_x: _containers.RepeatedScalarFieldContainer[float]
    shear_y: _containers.RepeatedScalarFieldContainer[float]
    shift: _containers.RepeatedScalarFieldContainer[float]
    translate: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, degrees: _Optional[_Iterable[float]] = ..., scale: _Optional[_Iterable[float]] = ..., shear_x: _Optional[_Iterable[float]] = ..., shear_y: _Optional[_Iterable[float]] = ..., translate: _Optional[_Iterable[float]] = ..., shift: _Optional[_Iterable[float]] = ..., center: _Optional[_Iterable[float]] = ..., expand: bool = ..., filter: _Optional[_Union[Interpolation.Filter, str]] = ..., fills: _Optional[_Union[Fill, _Mapping]] = ..., seed: _Optional[int] = ...) -> None: ...

class RandomErasing(_message.Message):
    __slots__ = ["channels_first", "probability", "random_value", "ratio", "scale", "seed", "value", "values"]
    CHANNELS_FIRST_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    RANDOM_VALUE_FIELD_NUMBER: _ClassVar[int]
    RATIO_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    channels_first: bool
    probability: float
    random_value: bool
    ratio: _containers.RepeatedScalarFieldContainer[float]
    scale: _containers.RepeatedScalarFieldContainer[float]
    seed: int
    value: float
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, probability: _Optional[float] = ..., scale: _Optional[_Iterable[float]] = ..., ratio: _Optional[_Iterable[float]] = ..., value: _Optional[float] = ..., random_value: bool = ..., channels_first: bool = ..., seed: _Optional[int] = ..., values: _Optional[_Iterable[float]] = ...) -> None: ...

class RandomFlip(_message.Message):
    __slots__ = ["keypoint_order", "probability", "seed", "vertical"]
    KEYPOINT_ORDER_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    VERTICAL_FIELD_NUMBER: _ClassVar[int]
    keypoint_order: _containers.RepeatedScalarFieldContainer[int]
    probability: float
    seed: int
    vertical: bool
    def __init__(self, probability: _Optional[float] = ..., vertical: bool = ..., seed: _Optional[int] = ..., keypoint_order: _Optional[_Iterable[int]] = ...) -> None: ...

class RandomIouCrop(_message.Message):
    __slots__ = ["min_overlaps", "ratio", "scale", "seed", "trials"]
    MIN_OVERLAPS_FIELD_NUMBER: _ClassVar[int]
    RATIO_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    TRIALS_FIELD_NUMBER: _ClassVar[int]
    min_overlaps: _containers.RepeatedScalarFieldContainer[float]
    ratio: _containers.RepeatedScalarFieldContainer[float]
    scale: _containers.RepeatedScalarFieldContainer[float]
    seed: int
    trials: int
    def __init__(self, scale: _Optional[_Iterable[float]] = ..., ratio: _Optional[_Iterable[float]] = ..., min_overlaps: _Optional[_Iterable[float]] = ..., trials: _Optional[int] = ..., seed: _Optional[int] = ...) -> None: ...

class RandomResize(_message.Message):
    __slots__ = ["filter", "height", "max_size", "scale", "seed", "shorter_side_range", "shorter_sides", "width"]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    MAX_SIZE_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    SHORTER_SIDES_FIELD_NUMBER: _ClassVar[int]
    SHORTER_SIDE_RANGE_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    filter: Interpolation.Filter
    height: int
    max_size: int
    scale: _containers.RepeatedScalarFieldContainer[float]
    seed: int
    shorter_side_range: _containers.RepeatedScalarFieldContainer[int]
    shorter_sides: _containers.RepeatedScalarFieldContainer[int]
    width: int
    def __init__(self, shorter_sides: _Optional[_Iterable[int]] = ..., shorter_side_range: _Optional[_Iterable[int]] = ..., scale: _Optional[_Iterable[float]] = ..., height: _Optional[int] = ..., width: _Optional[int] = ..., max_size: _Optional[int] = ..., filter: _Optional[_Union[Interpolation.Filter, str]] = ..., seed: _Optional[int] = ...) -> None: ...

class RandomResizedCrop(_message.Message):
    __slots__ = ["filter", "height", "ratio", "scale", "seed", "width"]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    RATIO_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    filter: Interpolation.Filter
    height: int
    ratio: _containers.RepeatedScalarFieldContainer[float]
    scale: _containers.RepeatedScalarFieldContainer[float]
    seed: int
    width: int
    def __init__(self, height: _Optional[int] = ..., width: _Optional[int] = ..., scale: _Optional[_Iterable[float]] = ..., ratio: _Optional[_Iterable[float]] = ..., filter: _Optional[_Union[Interpolation.Filter, str]] = ..., seed: _Optional[int] = ...) -> None: ...

class RandomZoomOut(_message.Message):
    __slots__ = ["fills", "probability", "seed", "side_range"]
    FILLS_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    SIDE_RANGE_FIELD_NUMBER: _ClassVar[int]
    fills: Fill
    probability: float
    seed: int
    side_range: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, probability: _Optional[float] = ..., side_range: _Optional[_Iterable[float]] = ..., fills: _Optional[_Union[Fill, _Mapping]] = ..., seed: _Optional[int] = ...) -> None: ...

class ResizeImage(_message.Message):
    __slots__ = ["filter", "height", "max_size", "shorter_side", "width"]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    MAX_SIZE_FIELD_NUMBER: _ClassVar[int]
    SHORTER_SIDE_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    filter: Interpolation.Filter
    height: int
    max_size: int
    shorter_side: int
    width: int
    def __init__(self, height: _Optional[int] = ..., width: _Optional[int] = ..., shorter_side: _Optional[int] = ..., filter: _Optional[_Union[Interpolation.Filter, str]] = ..., max_size: _Optional[int] = ...) -> None: ...

class ResizeToBucket(_message.Message):
    __slots__ = ["filter", "random_crop", "seed", "sizes"]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    RANDOM_CROP_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    SIZES_FIELD_NUMBER: _ClassVar[int]
    filter: Interpolation.Filter
    random_crop: bool
    seed: int
    sizes: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, sizes: _Optional[_Iterable[int]] = ..., random_crop: bool = ..., filter: _Optional[_Union[Interpolation.Filter, str]] = ..., seed: _Optional[int] = ...) -> None: ...

class SanitizeBoxes(_message.Message):
    __slots__ = ["clips", "keeps_all", "min_area", "min_size", "only_with_labels", "vectors_are_labels"]
    CLIPS_FIELD_NUMBER: _ClassVar[int]
    KEEPS_ALL_FIELD_NUMBER: _ClassVar[int]
    MIN_AREA_FIELD_NUMBER: _ClassVar[int]
    MIN_SIZE_FIELD_NUMBER: _ClassVar[int]
    ONLY_WITH_LABELS_FIELD_NUMBER: _ClassVar[int]
    VECTORS_ARE_LABELS_FIELD_NUMBER: _ClassVar[int]
    clips: bool
    keeps_all: bool
    min_area: float
    min_size: float
    only_with_labels: bool
    vectors_are_labels: bool
    def __init__(self, min_size: _Optional[float] = ..., min_area: _Optional[float] = ..., vectors_are_labels: bool = ..., only_with_labels: bool = ..., clips: bool = ..., keeps_all: bool = ...) -> None: ...

class TrivialAugment(_message.Message):
    __slots__ = ["fills", "filter", "num_magnitude_bins", "seed"]
    FILLS_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    NUM_MAGNITUDE_BINS_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    fills: Fill
    filter: Interpolation.Filter
    num_magnitude_bins: int
    seed: int
    def __init__(self, num_magnitude_bins: _Optional[int] = ..., filter: _Optional[_Union[Interpolation.Filter, str]] = ..., fills: _Optional[_Union[Fill, _Mapping]] = ..., seed: _Optional[int] = ...) -> None: ...
