"""The catalog: the small facts that every process keeps in memory, such as names, rules and tokens."""
