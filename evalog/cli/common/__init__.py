"""Options, output and commands that several groups of commands share."""
