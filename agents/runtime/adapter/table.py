"""A Faust table with a store of the caller's own."""

from typing import Any, cast

import faust


class Table(faust.Table):
    """Its store is `options["store"]`."""

    mundane_level = "debug"

    def _new_store(self) -> Any:
        return cast(dict[str, Any], self.options)["store"]
