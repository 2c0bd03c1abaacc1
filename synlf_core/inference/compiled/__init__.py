"""The network as native code for a CPU, which Inductor makes in the background."""
