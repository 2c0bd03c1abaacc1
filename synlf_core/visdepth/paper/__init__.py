"""The paper's VisDepth. Its symbols are in the docstrings, and docs/paper.md maps each part to its test.

Disparities are in pixels of the whole image per view step, at every resolution. A volume is
(batch, channel, row, column, level) and channels-last, so all that one pixel looks up lies together in memory.
"""
