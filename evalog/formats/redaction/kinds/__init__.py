"""The detectors, in a module for each kind of sensitive text."""
