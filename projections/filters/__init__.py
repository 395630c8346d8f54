"""The one filter language, compiled to parameterised SQL."""
