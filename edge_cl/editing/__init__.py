"""Commands that change a model without new images."""
