"""What an agent's past runs say of another run. docs/learning.md has the rules."""
