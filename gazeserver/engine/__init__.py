"""The engine: samples, flips, keys and time in; commands and records out. No I/O."""
