"""What every route shares: the app, request bodies, errors, paging and limits on load."""
