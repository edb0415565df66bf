"""From activations to coordinates: places, splits, fits and their scores. Loads no model."""
