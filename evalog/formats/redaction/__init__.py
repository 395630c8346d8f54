"""Finding personal data and secrets, and replacing them with placeholders."""
