"""The server. Each folder with a `feature.py` is one feature; `http/` holds what their routes share."""
