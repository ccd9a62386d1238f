"""The viewer's side of the workbench: an attached agent, its turns and branches."""
