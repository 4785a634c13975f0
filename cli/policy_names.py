"""The value of a --policies flag."""


def policy_names(text: str) -> list[str]:
    """Letter case counts only in the name of an outside policy, `package.module:Class`."""
    return list(dict.fromkeys(name.strip() if ":" in name else name.strip().lower() for name in text.split(",")))
