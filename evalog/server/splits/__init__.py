"""Splitting a dataset, as into train and test."""
