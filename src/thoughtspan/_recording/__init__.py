"""The side that runs inside the host: it turns steps into spans and sends them."""
