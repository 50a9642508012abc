"""All the OpenGL: textured quads drawn onto a canvas that outlives swaps."""

import ctypes
from typing import Any, NamedTuple

import numpy as np
from pyglet import gl
from pyglet.graphics.shader import Shader, ShaderProgram

from protocol.geometry import Point
from protocol.marks import Color
from renderer.sprites import Sprite

Box = tuple[int, int, int, int]  # Left, top, right and bottom, in whole pixels from the top left.

_VERTEX = """#version 330 core
uniform vec2 size;
uniform vec4 place, opening;  // Left, top, width and height.
out vec2 in_image, in_opening;
void main() {
    in_image = vec2(gl_VertexID & 1, gl_VertexID >> 1);
    vec2 point = place.xy + in_image * place.zw;
    in_opening = (point - opening.xy) / opening.zw;
    gl_Position = vec4((point / size * 2.0 - 1.0) * vec2(1.0, -1.0), 0.0, 1.0);
}"""
_FRAGMENT = """#version 330 core
uniform sampler2D image, aperture;
uniform vec4 tint;
in vec2 in_image, in_opening;
out vec4 color;
void main() { color = texture(image, in_image) * tint %s; }"""


class Texture(NamedTuple):
    """A sprite in the graphics card's memory."""

    name: int
    left: int
    top: int
    width: int
    height: int
    tint: tuple[float, float, float]
    size_bytes: int


def _generate(generator: Any) -> int:
    name = gl.GLuint()
    generator(1, ctypes.byref(name))
    return name.value


class _Program:
    def __init__(self, size_px: tuple[int, int], factor: str) -> None:
        self._linked = ShaderProgram(
            Shader(_VERTEX, "vertex"), Shader(_FRAGMENT % factor, "fragment")
        )
        self.name = self._linked.id
        size, aperture, self.place, self.opening, self.tint = (
            gl.glGetUniformLocation(self.name, uniform)
            for uniform in (b"size", b"aperture", b"place", b"opening", b"tint")
        )
        gl.glUseProgram(self.name)
        gl.glUniform2f(size, *size_px)
        gl.glUniform1i(aperture, 1)


def _sampler(filtering: int) -> int:
    sampler = _generate(gl.glGenSamplers)
    for name in gl.GL_TEXTURE_MIN_FILTER, gl.GL_TEXTURE_MAG_FILTER:
        gl.glSamplerParameteri(sampler, name, filtering)
    for name in gl.GL_TEXTURE_WRAP_S, gl.GL_TEXTURE_WRAP_T:
        gl.glSamplerParameteri(sampler, name, gl.GL_CLAMP_TO_EDGE)
    return sampler


class Gpu:
    def __init__(
        self, size_px: tuple[int, int], corner_px: tuple[int, int], background: Color
    ) -> None:
        """Canvases have `size_px`, and their bottom left goes to `corner_px` of the window."""
        self.size_px, self._corner_px = size_px, corner_px
        self.whole: Box = (0, 0, *size_px)
        self._plain = _Program(size_px, "")
        self._through_aperture = _Program(size_px, "* texture(aperture, in_opening).a")
        self._exact, self._smooth = _sampler(gl.GL_NEAREST), _sampler(gl.GL_LINEAR)
        gl.glBindSampler(1, self._smooth)
        gl.glBindVertexArray(_generate(gl.glGenVertexArrays))
        gl.glClearColor(*(level / 255 for level in background), 1)
        gl.glPixelStorei(gl.GL_UNPACK_ALIGNMENT, 1)
        gl.glDisable(gl.GL_DITHER)
        gl.glEnable(gl.GL_BLEND)
        gl.glBlendFunc(gl.GL_ONE, gl.GL_ONE_MINUS_SRC_ALPHA)
        gl.glEnable(gl.GL_SCISSOR_TEST)

    def new_canvas(self) -> int:
        canvas, pixels = _generate(gl.glGenFramebuffers), _generate(gl.glGenRenderbuffers)
        gl.glBindRenderbuffer(gl.GL_RENDERBUFFER, pixels)
        gl.glRenderbufferStorage(gl.GL_RENDERBUFFER, gl.GL_RGB8, *self.size_px)
        gl.glBindFramebuffer(gl.GL_FRAMEBUFFER, canvas)
        gl.glFramebufferRenderbuffer(
            gl.GL_FRAMEBUFFER, gl.GL_COLOR_ATTACHMENT0, gl.GL_RENDERBUFFER, pixels
        )
        self._warm(canvas)
        return canvas

    def _warm(self, canvas: int) -> None:
        """Drivers compile a variant of a shader when it is first used, so use every variant."""
        self.aim(canvas, self.whole)
        for shape in (3, 3), (3, 3, 4):
            texture = self.upload(Sprite(0, 0, np.zeros(shape, np.uint8)))
            mask = self.upload(Sprite(0, 0, np.zeros((3, 3), np.uint8)))
            for offset_px in (0.0, 0.0), (0.5, 0.5):
                self.quad(texture, offset_px)
                self.quad(texture, offset_px, mask)
            self.finish()
            self.delete(texture)
            self.delete(mask)

    def upload(self, sprite: Sprite) -> Texture:
        name, (height, width) = _generate(gl.glGenTextures), sprite.pixels.shape[:2]
        is_mask = sprite.pixels.ndim == 2
        stored, given = (gl.GL_R8, gl.GL_RED) if is_mask else (gl.GL_RGBA8, gl.GL_RGBA)
        gl.glBindTexture(gl.GL_TEXTURE_2D, name)
        data = sprite.pixels.ctypes.data
        gl.glTexImage2D(
            gl.GL_TEXTURE_2D, 0, stored, width, height, 0, given, gl.GL_UNSIGNED_BYTE, data
        )
        if is_mask:
            red = (gl.GLint * 4)(*[gl.GL_RED] * 4)
            gl.glTexParameteriv(gl.GL_TEXTURE_2D, gl.GL_TEXTURE_SWIZZLE_RGBA, red)
        red_level, green_level, blue_level = sprite.color
        tint = red_level / 255, green_level / 255, blue_level / 255
        return Texture(name, sprite.left, sprite.top, width, height, tint, sprite.pixels.nbytes)

    def delete(self, texture: Texture) -> None:
        gl.glDeleteTextures(1, gl.GLuint(texture.name))

    def aim(self, canvas: int, box: Box) -> None:
        """Send what is drawn next to this box of a canvas. Canvas 0 is the back buffer."""
        x_px, y_px = (0, 0) if canvas else self._corner_px
        left, top, right, bottom = box
        gl.glBindFramebuffer(gl.GL_DRAW_FRAMEBUFFER, canvas)
        gl.glViewport(x_px, y_px, *self.size_px)
        gl.glScissor(x_px + left, y_px + self.size_px[1] - bottom, right - left, bottom - top)

    def clear(self) -> None:
        gl.glClear(gl.GL_COLOR_BUFFER_BIT)

    def quad(
        self,
        texture: Texture,
        offset_px: Point = (0.0, 0.0),
        aperture: Texture | None = None,
        aperture_px: Point = (0.0, 0.0),
    ) -> None:
        program = self._through_aperture if aperture else self._plain
        gl.glUseProgram(program.name)
        if aperture:
            gl.glActiveTexture(gl.GL_TEXTURE1)
            gl.glBindTexture(gl.GL_TEXTURE_2D, aperture.name)
            gl.glActiveTexture(gl.GL_TEXTURE0)
            left, top = aperture.left + aperture_px[0], aperture.top + aperture_px[1]
            gl.glUniform4f(program.opening, left, top, aperture.width, aperture.height)
        x_px, y_px = offset_px
        gl.glBindSampler(0, self._smooth if x_px % 1 or y_px % 1 else self._exact)
        gl.glBindTexture(gl.GL_TEXTURE_2D, texture.name)
        left, top = texture.left + x_px, texture.top + y_px
        gl.glUniform4f(program.place, left, top, texture.width, texture.height)
        gl.glUniform4f(program.tint, *texture.tint, 1)
        gl.glDrawArrays(gl.GL_TRIANGLE_STRIP, 0, 4)

    def show(self, canvas: int, box: Box) -> None:
        """Copy a box of a canvas to the back buffer."""
        x_px, y_px = self._corner_px
        left, low, right, high = box[0], self.size_px[1] - box[3], box[2], self.size_px[1] - box[1]
        gl.glBindFramebuffer(gl.GL_DRAW_FRAMEBUFFER, 0)
        gl.glBindFramebuffer(gl.GL_READ_FRAMEBUFFER, canvas)
        gl.glDisable(gl.GL_SCISSOR_TEST)
        if box == self.whole and (x_px or y_px):
            self.clear()
        target = left + x_px, low + y_px, right + x_px, high + y_px
        gl.glBlitFramebuffer(left, low, right, high, *target, gl.GL_COLOR_BUFFER_BIT, gl.GL_NEAREST)
        gl.glEnable(gl.GL_SCISSOR_TEST)

    def finish(self) -> None:
        gl.glFinish()

    def await_swap(self) -> None:
        """A swap only queues. Drawing a pixel in the new back buffer must wait until it is done."""
        self.aim(0, (0, 0, 1, 1))
        self.clear()
        self.finish()
