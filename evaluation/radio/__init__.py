"""How Skipwise sounds when its own picks are played, beside what people really did."""
