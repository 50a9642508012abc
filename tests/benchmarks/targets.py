"""Prints figures beside their targets, and counts the misses."""


class Targets:
    def __init__(self):
        self.missed = 0

    def check(self, what, figure, target, is_met):
        self.missed += not is_met
        print(f"{'ok  ' if is_met else 'MISS'} {what}: {figure} (target: {target})", flush=True)

    def at_most(self, what, figure, most):
        self.check(what, f"{figure:.4g}", f"≤ {most}", figure <= most)

    def at_least(self, what, figure, least):
        self.check(what, f"{figure:.4g}", f"≥ {least}", figure >= least)
