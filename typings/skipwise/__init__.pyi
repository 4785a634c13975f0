# The root of the repository is the package, whatever its folder is called. This lets editors find it from in here.
from ... import *  # noqa: F403
