"""The functions of feedline.image."""
