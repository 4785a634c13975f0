"""From scored candidates to lists: rules, exploration and reasons."""
