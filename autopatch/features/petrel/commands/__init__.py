"""Helper programs, such as ffmpeg, tar and cp, on locations.

The parent only puts a runner in front of the program's name (`rewriting`), so the real shell still does the control
flow, and `Popen` has a real child. The runner (`runner`) does the work itself (`entries`, `copying`), or runs the real
program on local copies (`stage`).
"""
