"""The four steps, one for each agent, and the loop that runs them all in one process."""
