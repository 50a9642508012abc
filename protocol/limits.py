"""Sizes past which input is refused at once. All lie well above what studies use."""

MAX_AOIS = 10_000
MAX_TRIGGERS = 1_000
MAX_POLYGON_CORNERS = 1_000
MAX_LAYERS = 20_000
MAX_DOTS = 10_000
MAX_TEXT_CHARACTERS = 20_000
MAX_SIDE_PX = 8_192  # Of a screen or an image.
MAX_MESSAGE_BYTES = 64 * 2**20
MAX_SAMPLE_RATE_HZ = 10_000
