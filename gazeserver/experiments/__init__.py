"""The built-in paradigms, written on the public interface alone."""
