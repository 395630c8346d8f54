"""Reading what spans carry, whatever their convention: JSON text, chat messages, and an app's own values."""
