import os

from hypothesis import settings

# Long tests would start compiling, which takes minutes. test_compiled.py turns it on again.
os.environ.setdefault("SYNLF_COMPILE", "0")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
