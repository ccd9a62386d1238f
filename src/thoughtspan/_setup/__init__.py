"""The ways in: the instrumentor, `init()` and the launcher's start-up hook."""
