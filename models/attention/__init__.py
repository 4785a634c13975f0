"""Whether anybody is listening: the network, its training, and the weight of a play."""
