"""How kernels are compiled, and the numerical helpers that they share."""

from .compilation import Number, Record, Rows, inlined, kernel, leaf, meanwhile
from .numerics import distinct, grown, normal, quick_exp, quick_log, scramble, sigmoid, uniform

__all__ = [
    "Number",
    "Record",
    "Rows",
    "distinct",
    "grown",
    "inlined",
    "kernel",
    "leaf",
    "meanwhile",
    "normal",
    "quick_exp",
    "quick_log",
    "scramble",
    "sigmoid",
    "uniform",
]
