"""What the scripts share: their environment, the binary, benchmark data and real engines.

Only `postgres`, `spark` and `duck` import anything outside the standard library, so a script calls
`environment.enter` before it imports one of those.
"""
