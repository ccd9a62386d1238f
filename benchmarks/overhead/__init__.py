"""What tracing adds to an agent, beside other tracers. docs/performance.md has the method."""
