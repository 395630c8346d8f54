"""Commands for traces, and for the rules and prices that apply to them."""
