"""The EyeLink driver. It runs in the loop's process, on its one thread."""
