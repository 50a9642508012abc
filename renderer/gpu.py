"""All the OpenGL: textured quads drawn onto a canvas that outlives swaps."""

import ctypes
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from pyglet import gl
from pyglet.gl import gl_info
from pyglet.graphics.shader import Shader, ShaderProgram

from protocol.geometry import Point
from protocol.marks import Color
from renderer.sprites import Sprite, framed

Box = tuple[int, int, int, int]  # Left, top, right and bottom, in whole pixels from the top left.

_FRAMEBUFFER_FLIP_Y_MESA = 0x8BBB
_VERTEX = """#version 330 core
uniform vec2 size;
uniform vec4 place, opening;  // Left, top, width and height.
layout(location = 0) in vec2 corner;
out vec2 in_image, in_opening;
void main() {
    in_image = corner / place.zw;
    vec2 point = place.xy + corner;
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
    corner_array: int
    corner_buffer: int
    corner_count: int


def _levels(color: Color) -> tuple[float, float, float]:
    return color[0] / 255, color[1] / 255, color[2] / 255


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
        gl.glClearColor(*_levels(background), 1)
        gl.glPixelStorei(gl.GL_UNPACK_ALIGNMENT, 1)
        gl.glDisable(gl.GL_DITHER)
        gl.glEnable(gl.GL_BLEND)
        gl.glBlendFunc(gl.GL_ONE, gl.GL_ONE_MINUS_SRC_ALPHA)
        gl.glEnable(gl.GL_SCISSOR_TEST)
        self._scratch = self.new_canvas()
        self._warm_shaders()

    def new_canvas(self) -> int:
        # With a window's own byte order and row order, Mesa shows a canvas by copying memory.
        canvas, pixels = _generate(gl.glGenFramebuffers), _generate(gl.glGenTextures)
        flat, target = gl.GL_TEXTURE_2D, gl.GL_FRAMEBUFFER
        gl.glBindTexture(flat, pixels)
        gl.glTexImage2D(flat, 0, gl.GL_RGBA, *self.size_px, 0, gl.GL_BGRA, gl.GL_UNSIGNED_BYTE, 0)
        gl.glBindFramebuffer(target, canvas)
        gl.glFramebufferTexture2D(target, gl.GL_COLOR_ATTACHMENT0, flat, pixels, 0)
        if gl_info.have_extension("GL_MESA_framebuffer_flip_y"):
            gl.glFramebufferParameteri(target, _FRAMEBUFFER_FLIP_Y_MESA, 1)
        return canvas

    def _warm_shaders(self) -> None:
        """Drivers compile a variant of a shader when it is first used, so use every variant."""
        mask = self.upload(framed(0, 0, np.ones((3, 3), np.uint8)))
        image = self.upload(framed(0, 0, np.ones((3, 3, 4), np.uint8)))
        self.aim(self._scratch, self.whole)
        self.clear()
        for texture, shift_px, aperture in product((mask, image), (0.0, 0.5), (None, mask)):
            self.quad(texture, (shift_px, shift_px), aperture)
        self.finish()

    def warm(self, texture: Texture) -> None:
        """Some drivers move a texture to the card only when it is first drawn."""
        self.aim(self._scratch, (0, 0, 1, 1))
        self.quad(texture, (-texture.left, -texture.top))
        self.finish()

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
        corners = sprite.triangles
        array, buffer = _generate(gl.glGenVertexArrays), _generate(gl.glGenBuffers)
        gl.glBindVertexArray(array)
        gl.glBindBuffer(gl.GL_ARRAY_BUFFER, buffer)
        gl.glBufferData(gl.GL_ARRAY_BUFFER, corners.nbytes, corners.ctypes.data, gl.GL_STATIC_DRAW)
        gl.glEnableVertexAttribArray(0)
        gl.glVertexAttribPointer(0, 2, gl.GL_FLOAT, gl.GL_FALSE, 0, 0)
        place, size_bytes = (sprite.left, sprite.top, width, height), sprite.pixels.nbytes
        return Texture(name, *place, _levels(sprite.color), size_bytes, array, buffer, len(corners))

    def delete(self, texture: Texture) -> None:
        gl.glDeleteTextures(1, gl.GLuint(texture.name))
        gl.glDeleteVertexArrays(1, gl.GLuint(texture.corner_array))
        gl.glDeleteBuffers(1, gl.GLuint(texture.corner_buffer))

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
        gl.glBindVertexArray(texture.corner_array)
        gl.glDrawArrays(gl.GL_TRIANGLES, 0, texture.corner_count)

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
