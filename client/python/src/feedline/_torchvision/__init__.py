"""Translates torchvision transforms into the functions of feedline.image."""
