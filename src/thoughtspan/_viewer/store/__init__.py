"""The SQLite store. Nothing here imports the web framework, since commands read it too."""
