"""The Faust app and its four agents."""
