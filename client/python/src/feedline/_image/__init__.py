"""The functions of feedline.image, and the translation of torchvision transforms into them."""
