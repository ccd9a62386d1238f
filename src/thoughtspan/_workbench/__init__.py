"""The process in which a viewer runs its attached agent."""
