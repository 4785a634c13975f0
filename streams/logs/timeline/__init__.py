"""From checked rows to events in time order. Each step needs all the rows of a listener, but not all listeners."""
