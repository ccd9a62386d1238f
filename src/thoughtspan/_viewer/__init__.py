"""The viewer: a store of runs, and the server that fills and shows it."""
