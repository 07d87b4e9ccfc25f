"""HTTP transports that stack, and the clients around them."""
