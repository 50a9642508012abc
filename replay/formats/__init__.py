"""One reader for each file format. Each yields the parts of `replay.parts`."""
