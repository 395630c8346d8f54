"""Running flows for the web app, in processes that the server starts."""
