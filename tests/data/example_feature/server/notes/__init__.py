"""An example of a feature: notes on traces."""
