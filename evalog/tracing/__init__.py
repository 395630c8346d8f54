"""The code that runs inside a user's app to make its spans."""
