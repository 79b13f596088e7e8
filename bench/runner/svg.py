"""The little drawing that the charts need."""

import math
from html import escape

INK = "#24292f"
FAINT = "#57606a"
GRID = "#e1e4e8"


class LogScale:
    """Maps values from low to high onto coordinates from start to end."""

    def __init__(self, low, high, start, end):
        self.low, self.high, self.start, self.end = low, high, start, end

    @classmethod
    def around(cls, values, start, end):
        """The shortest scale between round values that has room on both sides of all these."""
        low = max(tick for tick in _round_values() if tick * 1.05 < min(values))
        high = min(tick for tick in _round_values() if tick > max(values) * 1.05)
        return cls(low, high, start, end)

    def __call__(self, value):
        return self.start + (self.end - self.start) * math.log(value / self.low) / math.log(self.high / self.low)

    def ticks(self):
        return [tick for tick in _round_values() if self.low <= tick <= self.high]


def _round_values():
    return [digit * 10.0**power for power in range(-6, 12) for digit in (1, 2, 5)]


class Drawing:
    """It has a white ground of its own, so that it reads on dark pages too."""

    def __init__(self, width, height, title, subtitle):
        self.width, self.height = width, height
        self.parts = [f"<title>{escape(title)}</title>"]
        self.add("rect", width=width, height=height, fill="white")
        self.text(16, 26, title, font_size=16, font_weight="bold")
        self.text(16, 46, subtitle, fill=FAINT)

    def add(self, tag, content="", **attributes):
        def show(value):
            return f"{value:.1f}" if isinstance(value, float) else value

        listed = "".join(f' {name.replace("_", "-")}="{show(value)}"' for name, value in attributes.items())
        self.parts.append(f"<{tag}{listed}>{escape(content)}</{tag}>" if content else f"<{tag}{listed}/>")

    def text(self, x, y, content, anchor="start", fill=INK, **attributes):
        self.add("text", content, x=x, y=y, text_anchor=anchor, fill=fill, **attributes)

    def line(self, points, stroke, width=1, **attributes):
        listed = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        self.add("polyline", points=listed, fill="none", stroke=stroke, stroke_width=width, **attributes)

    def __str__(self):
        size = f'width="{self.width}" height="{self.height}" viewBox="0 0 {self.width} {self.height}"'
        head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
        return "\n".join([head, *self.parts, "</svg>\n"])
