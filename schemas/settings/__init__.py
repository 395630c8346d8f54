"""The settings that events hold as JSON text. Each has a versioned type here, apart from the API's type.

Stored events must be readable for ever, while the API may change. So a released type here is never edited, except
to add a field with a default that an older release may safely ignore. Any other change is a new version.
"""
