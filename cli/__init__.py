"""The `skipwise` command."""
