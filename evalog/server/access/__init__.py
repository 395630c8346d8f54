"""Who is calling, what each route asks of them, and the managing of tokens and grants."""
