"""The type of every option that takes a fraction."""

import math
from typing import Any

import click


class Between(click.FloatRange):
    """NaN passes click's own check of a range."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(number := super().convert(value, param, ctx)):
            self.fail("give a number.", param, ctx)
        return number
