"""Whether anybody is listening: the attention curve, its fit, and the weight of a play."""
